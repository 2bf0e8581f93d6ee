# The CNN cells of Table 3 on 2×2 fragments, trained for as long as the paper did. They take the
# place of table3's shorter runs in the table.
name: table3_full
table: 3
title: 2×2 fragments at the paper's full length
trial: {n: 4, scorer: cnn, steps: 50000, halve_lr_every: 20000, lr: 3.16227766e-4}
rows:
  - {task: cifar10_fragments, method: error_free}
  - {task: cifar10_fragments, method: diffsort_optimal}
  - {task: cifar10_fragments, method: diffsort_logistic}
  - {task: cifar10_fragments, method: diffsort_logistic_art}
  - {task: cifar10_fragments, method: diffsort_reciprocal}
  - {task: cifar10_fragments, method: diffsort_cauchy}
  - {task: mnist_fragments, method: error_free}
  - {task: mnist_fragments, method: diffsort_optimal}
seeds: [42, 84, 126]

profiles:
  quick:
    skip: {reason: the full length is too slow for a first run}
  paper:
    skip: {reason: table3 has these cells at full length}
