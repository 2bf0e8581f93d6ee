# Every sorter on one of our own scorers, with the same search and seeds. See docs/results.md.
name: match_digits
table: match
title: The match on 15 four-digit numbers
trial:
  task: mnist_digits
  n: 15
  scorer: digit_cells
  width: 0.5
  downscale: 2
  steps: 500
  batch_size: 4
  lr: 2e-2
  valid_sequences: 500
  test_sequences: 2000
  optimizer: muon
  schedule: one_cycle
  weight_decay: 0.05
  clip: 1
  precision: float32
  evaluations: 1
  # Each search starts near the middle of its range.
  steepness: 30
  temperature: 0.05
  strength: 0.05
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
seeds: # validation scores differ by about 4 points from seed to seed, so 8 would show too little
  [42, 84, 126, 168, 210, 252, 294, 336, 378, 420, 462, 504,
   546, 588, 630, 672, 714, 756, 798, 840, 882, 924, 966, 1008]
search:
  trials: 8
  space:
    steepness: {log: [2, 600]}
    temperature: {log: [0.003, 1]}
    strength: {log: [0.003, 1]}
    epsilon: {log: [0.002, 0.5]}
    hard_weight: {log: [0.001, 1]}

profiles:
  quick:
    skip: {reason: it needs the full data sets}
