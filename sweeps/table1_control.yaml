# The error-free winners of table1_cnn and table1_transformer_s at n = 15, copied by hand, with λ = 0.
name: table1_control
table: match_control
title: The control on 15 four-digit numbers, with the paper's scorers
trial:
  task: mnist_digits
  n: 15
  steps: 10000
  batch_size: 8
  width: 0.5
  downscale: 2
  optimizer: muon
  schedule: one_cycle
  weight_decay: 0.05
  clip: 1
  evaluations: 4
  valid_sequences: 1000
  method: error_free
  hard_weight: 0
rows:
  - {scorer: cnn, lr: 0.00917, steepness: 8.49}
  - {scorer: transformer_s, attention: released, lr: 0.00105, steepness: 13.4}
seeds: [42, 84, 126, 168, 210]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: it belongs to the small protocol}
