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
  cpu: # the small protocol
    trial:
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
      - {n: 3, steps: 10000, batch_size: 40, steepness: 6}
      - {n: 5, steps: 10000, batch_size: 24, steepness: 20}
      - {n: 7, steps: 10084, batch_size: 17, steepness: 29}
      - {n: 9, steps: 10256, batch_size: 13, steepness: 32}
      - {n: 15, steps: 10000, batch_size: 8, steepness: 25}
      - {n: 32, steps: 9375, batch_size: 4, steepness: 124}
    seeds: [42]
