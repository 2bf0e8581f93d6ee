# Table 20 on the small protocol. See docs/protocol.md.
name: table20_small
table: 20
title: The weight λ on the small protocol
trial:
  task: mnist_digits
  method: error_free
  scorer: cnn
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
grid:
  hard_weight: [1, 0.1, 0.01, 0.001, 0]
seeds: [42]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table20 has these cells at full length}
