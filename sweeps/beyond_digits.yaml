# Our own scorer and recipe on four-digit numbers. See docs/results.md.
name: beyond_digits
table: beyond
title: Digit cells on four-digit MNIST
trial:
  task: mnist_digits
  n: 15
  also_test_n: [5, 32]
  scorer: digit_cells
  width: 1
  cell_depth: 2
  level_weight: 2
  downscale: 1
  method: diffsort_cauchy
  steepness: 20
  steps: 18000
  batch_size: 10
  image_warp: 1.5
  optimizer: muon
  schedule: one_cycle
  lr: 5e-3
  weight_decay: 0.05
  clip: 1
  precision: mixed
  evaluations: 2 # with more, noise in validation can choose a model whose rate has not yet fallen
  valid_sequences: 1000
seeds: [42, 84, 126]

profiles:
  quick:
    skip: {reason: it needs all of MNIST and half an hour for each run}
