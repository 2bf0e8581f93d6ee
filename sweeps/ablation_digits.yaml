# A short, plain recipe for the digit cells, with one change a row. The first row changes nothing.
name: ablation_digits
table: beyond_ablation
title: What the digit cells' gain comes from, at half width and after 1,000 steps
trial:
  task: mnist_digits
  n: 15
  scorer: digit_cells
  width: 0.5
  downscale: 1
  method: diffsort_cauchy
  steepness: 20
  steps: 1000
  batch_size: 6
  shift: 2
  optimizer: muon
  schedule: one_cycle
  lr: 5e-3
  weight_decay: 0.05
  clip: 1
  precision: mixed
  evaluations: 1
  valid_sequences: 500
  test_sequences: 2000
rows:
  - {label: The plain recipe}
  - {label: No levels, levels: 0}
  - {label: No snapping, snap: false}
  - {label: With the scorer's own loss, level_weight: 2}
  - {label: AdamW, optimizer: adamw}
  - {label: A halving rate, schedule: halving, halve_lr_every: 250}
  - {label: Steepening, steepening: 15}
  - {label: Hard loss at 0.01, method: error_free, sigmoid: cauchy, hard_weight: 0.01}
  - {label: Hard loss at 0.1, method: error_free, sigmoid: cauchy, hard_weight: 0.1}
  - {label: Hard loss at 1, method: error_free, sigmoid: cauchy, hard_weight: 1}
  - {label: NeuralSort, method: neuralsort, temperature: 0.944} # the best in the match
compare: {against: The plain recipe}
seeds: [42, 84, 126]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
