# The lengths that table1_transformer_s and _l leave out, on the small protocol. See docs/protocol.md.
name: table1_small_transformers
table: 1
title: The Transformers at the other lengths
trial:
  task: mnist_digits
  attention: released
  width: 0.5
  downscale: 2
  optimizer: muon
  schedule: one_cycle
  lr: 1e-3
  weight_decay: 0.05
  clip: 1
  evaluations: 4
  valid_sequences: 1000
rows: # 1.2 million images each
  - {n: 3, steps: 10000, batch_size: 40}
  - {n: 7, steps: 10084, batch_size: 17}
  - {n: 9, steps: 10256, batch_size: 13}
grid:
  scorer: [transformer_s, transformer_l]
  method: [diffsort_optimal, error_free]
seeds: [42]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
  paper:
    skip: {reason: table1 has these cells at full length}
