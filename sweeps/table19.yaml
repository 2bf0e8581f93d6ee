name: table19
table: 19
title: Steepness and learning rate at n = 32
trial: {task: mnist_digits, n: 32, method: error_free, scorer: cnn, hard_weight: 0.1}
grid:
  lr: [1e-4, 3.16227766e-4, 1e-3, 3.16227766e-3] # 10^-4, 10^-3.5, 10^-3, 10^-2.5
  steepness: [118, 120, 122, 124, 126, 128, 130]
seeds: [42]

profiles:
  quick:
    skip: {reason: a first run takes only the grid at n = 3}
  cpu: # the small protocol, with half its images
    trial:
      steps: 4688
      batch_size: 4
      width: 0.5
      downscale: 2
      optimizer: muon
      schedule: one_cycle
      weight_decay: 0.05
      clip: 1
      evaluations: 4
      valid_sequences: 1000
