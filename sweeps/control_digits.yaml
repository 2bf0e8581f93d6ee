# match_digits's error-free winners again, with λ = 0 and nothing else changed. See docs/results.md.
name: control_digits
table: match_control
title: The match's control on 15 four-digit numbers
trial:
  task: mnist_digits
  n: 15
  scorer: digit_cells
  width: 0.5
  downscale: 2
  steps: 500
  batch_size: 4
  lr: 2e-2
  valid_sequences: 500
  test_sequences: 2000
  optimizer: muon
  schedule: one_cycle
  weight_decay: 0.05
  clip: 1
  precision: float32
  evaluations: 1
  method: error_free
  hard_weight: 0
rows:
  - {sigmoid: optimal, steepness: 3.11}
  - {sigmoid: cauchy, steepness: 37.8}
seeds:
  [42, 84, 126, 168, 210, 252, 294, 336, 378, 420, 462, 504,
   546, 588, 630, 672, 714, 756, 798, 840, 882, 924, 966, 1008]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
