# The Transformer cells of Table 3 as the paper's released code attends, at the paper's length and
# rate. These are the ones that are compared with the published values.
name: table3_released
table: 3
title: The Transformer with the released attention
trial: {scorer: transformer, attention: released}
grid:
  task: [mnist_fragments, cifar10_fragments]
  n: [4, 9]
  method: [diffsort_optimal, error_free]
seeds: [42, 84, 126]

profiles:
  quick:
    skip: {reason: the full length is too slow for a first run}
