name: table17
table: 17
title: Steepness and learning rate at n = 9
trial: {task: mnist_digits, n: 9, method: error_free, scorer: cnn, hard_weight: 0.1}
grid:
  lr: [1e-4, 3.16227766e-4, 1e-3, 3.16227766e-3] # 10^-4, 10^-3.5, 10^-3, 10^-2.5
  steepness: [26, 28, 30, 32, 34, 36, 38]
seeds: [42]

profiles:
  quick:
    skip: {reason: a first run takes only the grid at n = 3}
  cpu: # the small protocol, with half its images
    trial:
      steps: 5128
      batch_size: 13
      width: 0.5
      downscale: 2
      optimizer: muon
      schedule: one_cycle
      weight_decay: 0.05
      clip: 1
      evaluations: 4
      valid_sequences: 1000
