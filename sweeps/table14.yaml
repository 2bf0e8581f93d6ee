name: table14
table: 14
title: Steepness and learning rate at n = 3
trial: {task: mnist_digits, n: 3, method: error_free, scorer: cnn, hard_weight: 1}
grid:
  lr: [1e-4, 3.16227766e-4, 1e-3, 3.16227766e-3] # 10^-4, 10^-3.5, 10^-3, 10^-2.5
  steepness: [2, 4, 6, 8, 10, 12, 14]
seeds: [42]

profiles:
  quick:
    trial: {steps: 300, halve_lr_every: 100}
    grid:
      lr: [1e-3, 3.16227766e-3]
      steepness: [2, 8, 14]
    reason: a first run takes only a part of the grid
