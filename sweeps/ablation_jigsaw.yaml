# beyond_jigsaw's recipe on Diffsort, with one change a row. A task's first row changes nothing.
name: ablation_jigsaw
table: beyond_ablation
title: What the jigsaw scorer's gain comes from, after 400 steps
trial:
  n: 9
  scorer: jigsaw
  width: 1
  method: diffsort_cauchy
  steepness: 3
  steps: 400
  batch_size: 64
  optimizer: muon
  schedule: one_cycle
  lr: 5e-3
  weight_decay: 0.05
  clip: 1
  precision: mixed
  evaluations: 1
rows:
  - {label: The whole recipe, task: cifar10_fragments}
  - {label: No edges, task: cifar10_fragments, rounds: 0}
  - {label: No snapping, task: cifar10_fragments, snap: false}
  - {label: AdamW, task: cifar10_fragments, optimizer: adamw}
  - {label: Hard loss at 0.01, task: cifar10_fragments, method: error_free, sigmoid: cauchy, hard_weight: 0.01}
  - {label: Hard loss at 0.1, task: cifar10_fragments, method: error_free, sigmoid: cauchy, hard_weight: 0.1}
  - {label: Hard loss at 1, task: cifar10_fragments, method: error_free, sigmoid: cauchy, hard_weight: 1}
  - {label: NeuralSort, task: cifar10_fragments, method: neuralsort, temperature: 0.408} # the best in the match
  - {label: The whole recipe, task: mnist_fragments}
  - {label: No edges, task: mnist_fragments, rounds: 0}
  - {label: No snapping, task: mnist_fragments, snap: false}
compare: {against: The whole recipe}
seeds: [42, 84, 126]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
