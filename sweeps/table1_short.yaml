# A few seconds of training for each cell of Table 1 that table1's cpu profile leaves out.
name: table1_short
table: 1
title: Four-digit numbers in short runs
trial:
  task: mnist_digits
  width: 0.5
  downscale: 4
  steps: 800
  batch_size: 8
  schedule: one_cycle
  lr: 5e-3
  weight_decay: 0.05
  clip: 1
  epsilon: 0.15
  evaluations: 1
  valid_sequences: 500
  test_sequences: 2000
rows:
  - {method: neuralsort, scorer: cnn}
  - {method: sinkhorn, scorer: cnn}
  - {method: fast_sort, scorer: cnn}
  - {method: diffsort_logistic, scorer: cnn}
  - {method: diffsort_logistic_art, scorer: cnn}
  - {method: diffsort_reciprocal, scorer: cnn}
  - {method: diffsort_cauchy, scorer: cnn}
  - {method: diffsort_optimal, scorer: cnn}
  - {method: error_free, scorer: cnn}
  - {method: diffsort_optimal, scorer: transformer_s, width: 0.25, steps: 250, lr: 1e-3}
  - {method: error_free, scorer: transformer_s, width: 0.25, steps: 250, lr: 1e-3}
  - {method: diffsort_optimal, scorer: transformer_l, width: 0.25, steps: 250, lr: 1e-3}
  - {method: error_free, scorer: transformer_l, width: 0.25, steps: 250, lr: 1e-3}
grid:
  n: [3, 5, 7, 9, 15, 32]
seeds: [42]
skip: {where: {n: 5, scorer: cnn}, reason: table1 has longer runs of these cells}

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table1 has these cells at full length}
