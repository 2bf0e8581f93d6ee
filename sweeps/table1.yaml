name: table1
table: 1
title: Sorting four-digit MNIST numbers
trial:
  task: mnist_digits
rows:
  - {method: neuralsort, scorer: cnn}
  - {method: sinkhorn, scorer: cnn}
  - {method: fast_sort, scorer: cnn}
  - {method: diffsort_logistic, scorer: cnn}
  - {method: diffsort_logistic_art, scorer: cnn}
  - {method: diffsort_reciprocal, scorer: cnn}
  - {method: diffsort_cauchy, scorer: cnn}
  - {method: diffsort_optimal, scorer: cnn}
  - {method: error_free, scorer: cnn}
  - {method: diffsort_optimal, scorer: transformer_s}
  - {method: error_free, scorer: transformer_s}
  - {method: diffsort_optimal, scorer: transformer_l}
  - {method: error_free, scorer: transformer_l}
grid:
  n: [3, 5, 7, 9, 15, 32]
seeds: [42, 84, 126, 168, 210]
search: # the paper does not publish its final settings, so every method gets this budget
  trials: 12
  fraction: 0.1 # of the steps
  space: # a method searches the settings that it has
    lr: {log: [1e-4, 3e-3]}
    steepness: {log: [2, 2000]}
    hard_weight: {choice: [0.001, 0.01, 0.1, 1]}
    temperature: {choice: [1, 2, 4, 8, 16]}
    epsilon: {log: [1e-3, 0.3]}
    strength: {log: [0.01, 10]}
examples: {method: error_free, scorer: cnn, n: [3, 5]}

profiles:
  quick:
    trial: {epsilon: 0.15} # Sinkhorn's default is too sharp for three items
    grid: {n: [3]}
    seeds: [42]
    search: false
    skip:
      where: {scorer: [transformer_s, transformer_l]}
      reason: these Transformers learn too slowly for a first run
    reason: longer sequences are too slow for a first run
  cpu: # the small protocol
    trial:
      steps: 10000
      batch_size: 24
      epsilon: 0.15
      width: 0.5
      downscale: 2
      optimizer: muon
      schedule: one_cycle
      lr: 1e-2
      weight_decay: 0.05
      clip: 1
      evaluations: 4
      valid_sequences: 1000
    grid: {n: [5]}
    seeds: [42]
    search: false
    skip:
      where: {scorer: [transformer_s, transformer_l]}
      reason: on a CPU, other studies have the Transformers
    reason: on a CPU, table1_small and table1_cnn have the other lengths
