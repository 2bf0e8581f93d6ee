# match_jigsaw's error-free winners again, with λ = 0 and nothing else changed. See docs/results.md.
name: control_jigsaw
table: match_control
title: The match's control on CIFAR-10 3×3
trial:
  task: cifar10_fragments
  n: 9
  scorer: jigsaw
  width: 0.5
  steps: 200
  batch_size: 16
  lr: 1e-2
  optimizer: muon
  schedule: one_cycle
  weight_decay: 0.05
  clip: 1
  precision: float32
  evaluations: 1
  method: error_free
  hard_weight: 0
rows:
  - {sigmoid: optimal, steepness: 5}
  - {sigmoid: cauchy, steepness: 8.86}
seeds: [42, 84, 126, 168, 210, 252, 294, 336]

profiles:
  quick:
    skip: {reason: it needs the full data sets}
