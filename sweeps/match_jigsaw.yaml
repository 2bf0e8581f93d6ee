# Every sorter on one of our own scorers, with the same search and seeds. See docs/results.md.
name: match_jigsaw
table: match
title: The match on CIFAR-10 3×3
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
  # Each search starts near the middle of its range.
  steepness: 5
  temperature: 0.5
  strength: 0.5
  epsilon: 0.03
  hard_weight: 0.03
rows:
  - {method: error_free}
  - {method: error_free, sigmoid: cauchy} # as the released code has it
  - {method: diffsort_optimal}
  - {method: diffsort_cauchy}
  - {method: diffsort_reciprocal}
  - {method: diffsort_logistic}
  - {method: diffsort_logistic_art}
  - {method: neuralsort}
  - {method: softsort}
  - {method: sinkhorn}
  - {method: fast_sort}
  - {method: lapsum}
seeds: [42, 84, 126, 168, 210, 252, 294, 336]
search:
  trials: 8
  space:
    steepness: {log: [0.3, 100]}
    temperature: {log: [0.03, 10]}
    strength: {log: [0.03, 10]}
    epsilon: {log: [0.002, 0.5]}
    hard_weight: {log: [0.001, 1]}

profiles:
  quick:
    skip: {reason: it needs the full data sets}
