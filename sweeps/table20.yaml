name: table20
table: 20
title: The weight λ of the hard loss
trial: {task: mnist_digits, method: error_free, scorer: cnn, lr: 1e-3}
rows:
  - {n: 3, steepness: 6}
  - {n: 5, steepness: 20}
  - {n: 7, steepness: 29}
  - {n: 9, steepness: 32}
  - {n: 15, steepness: 25}
  - {n: 32, steepness: 124}
grid:
  hard_weight: [1, 0.1, 0.01, 0.001, 0]
seeds: [42, 84, 126, 168, 210]

profiles:
  quick:
    trial: {steps: 300, halve_lr_every: 100}
    seeds: [42, 84]
    skip: {where: {n: [5, 7, 9, 15, 32]}, reason: longer sequences are too slow for a first run}
  cpu:
    seeds: [42, 84, 126]
    skip: {where: {n: [3, 7, 9, 15, 32]}, reason: it is left to table20_small}
