# Table 1 at n = 3, trained for as long as the paper did. A run takes about a day of one core, so
# params.yaml does not list this study: run it by name on a GPU. The CNN's rate is Table 20's.
name: table1_full
table: 1
title: Three numbers at the paper's full length
trial:
  task: mnist_digits
  n: 3
  steps: 200000
  halve_lr_every: 50000
  batch_size: 100
  width: 1
  downscale: 1
  precision: mixed
  evaluations: 25
  valid_sequences: 2000
rows:
  - {scorer: cnn, lr: 1e-3}
  - {scorer: transformer_s, lr: 1e-4, attention: released}
grid:
  method: [error_free, diffsort_optimal]
seeds: [42, 84, 126]

profiles:
  quick:
    skip: {reason: the full length is too slow for a first run}
  paper:
    skip: {reason: table1 has these cells at full length}
