# The CNN's cells that table1 and table1_cnn leave out, on the small protocol. See docs/protocol.md.
name: table1_small
table: 1
title: Every sorter with the CNN
trial:
  task: mnist_digits
  scorer: cnn
  epsilon: 0.15
  width: 0.5
  downscale: 2
  optimizer: muon
  schedule: one_cycle
  lr: 1e-2
  weight_decay: 0.05
  clip: 1
  evaluations: 4
  valid_sequences: 1000
rows: # 1.2 million images each
  - {n: 3, steps: 10000, batch_size: 40}
  - {n: 7, steps: 10084, batch_size: 17}
  - {n: 9, steps: 10256, batch_size: 13}
  - {n: 15, steps: 10000, batch_size: 8}
  - {n: 32, steps: 9375, batch_size: 4}
grid:
  method:
    [neuralsort, sinkhorn, fast_sort, diffsort_logistic, diffsort_logistic_art,
     diffsort_reciprocal, diffsort_cauchy, diffsort_optimal, error_free]
seeds: [42]
skip:
  where: {n: [15, 32], method: [diffsort_optimal, error_free]}
  reason: table1_cnn has these cells

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table1 has these cells at full length}
