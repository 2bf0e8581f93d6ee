name: table15
table: 15
title: Steepness and learning rate at n = 5
trial: {task: mnist_digits, n: 5, method: error_free, scorer: cnn, hard_weight: 1}
grid:
  lr: [1e-4, 3.16227766e-4, 1e-3, 3.16227766e-3] # 10^-4, 10^-3.5, 10^-3, 10^-2.5
  steepness: [14, 16, 18, 20, 22, 24, 26]
seeds: [42]

profiles:
  quick:
    skip: {reason: a first run takes only the grid at n = 3}
  cpu:
    trial:
      width: 0.5
      downscale: 4
      steps: 400
      halve_lr_every: 200
      batch_size: 4
      evaluations: 1
      valid_sequences: 300
      test_sequences: 1000
