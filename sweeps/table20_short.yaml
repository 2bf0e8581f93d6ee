# A few seconds of training for each cell of Table 20 that table20's cpu profile leaves out.
name: table20_short
table: 20
title: The weight λ in short runs
trial:
  task: mnist_digits
  method: error_free
  scorer: cnn
  lr: 1e-3
  width: 0.5
  downscale: 4
  steps: 800
  halve_lr_every: 400
  batch_size: 4
  evaluations: 1
  valid_sequences: 300
  test_sequences: 1000
rows:
  - {n: 3, steepness: 6}
  - {n: 7, steepness: 29}
  - {n: 9, steepness: 32}
  - {n: 15, steepness: 25}
  - {n: 32, steepness: 124}
grid:
  hard_weight: [1, 0.1, 0.01, 0.001, 0]
seeds: [42]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table20 has these cells at full length}
