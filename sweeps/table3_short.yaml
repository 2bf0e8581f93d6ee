# Short runs that stand in Table 3 until those of table3_released have finished.
name: table3_short
table: 3
title: The released attention in short runs
trial:
  scorer: transformer
  attention: released
  steps: 800
  halve_lr_every: 200
  lr: 3e-3
  evaluations: 2
grid:
  task: [mnist_fragments, cifar10_fragments]
  n: [4, 9]
  method: [diffsort_optimal, error_free]
seeds: [42]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table3_released has these cells at full length}
