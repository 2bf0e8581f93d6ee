# The paper's largest claim, at a scale that one core can train. See docs/protocol.md.
name: table1_transformer_s
table: 1
title: Error-free against Diffsort with Transformer-S
trial:
  task: mnist_digits
  scorer: transformer_s
  attention: released
  width: 0.5
  downscale: 2
  optimizer: muon
  schedule: one_cycle
  lr: 2e-3
  weight_decay: 0.05
  clip: 1
  steepness: 4
  evaluations: 4
  valid_sequences: 1000
rows: # 1.2 million images each
  - {n: 5, steps: 10000, batch_size: 24}
  - {n: 15, steps: 10000, batch_size: 8}
  - {n: 32, steps: 9375, batch_size: 4}
grid:
  method: [diffsort_optimal, error_free]
seeds: [42, 84, 126, 168, 210]
search:
  trials: 6
  fraction: 0.25
  space:
    lr: {log: [1e-3, 5e-3]}
    steepness: {log: [2, 50]}
    hard_weight: {log: [0.01, 1]}

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table1 has these cells at full length}
