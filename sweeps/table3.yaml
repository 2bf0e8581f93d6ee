name: table3
table: 3
title: Sorting image fragments
rows:
  - {method: diffsort_logistic, scorer: cnn}
  - {method: diffsort_logistic_art, scorer: cnn}
  - {method: diffsort_reciprocal, scorer: cnn}
  - {method: diffsort_cauchy, scorer: cnn}
  - {method: diffsort_optimal, scorer: cnn}
  - {method: error_free, scorer: cnn}
  - {method: diffsort_optimal, scorer: transformer}
  - {method: error_free, scorer: transformer}
grid:
  task: [mnist_fragments, cifar10_fragments]
  n: [4, 9] # 2×2 and 3×3
seeds: [42, 84, 126, 168, 210]
search: # the paper does not publish its final settings, so every method gets this budget
  trials: 12
  fraction: 0.1 # of the steps
  space: # a method searches the settings that it has
    lr: {log: [1e-4, 3e-3]}
    steepness: {log: [2, 2000]}
    hard_weight: {choice: [0.001, 0.01, 0.1, 1]}
examples: {method: error_free, scorer: transformer}

profiles:
  quick:
    seeds: [42, 84]
    search:
      trials: 8
      space: {lr: {log: [1e-3, 1e-2]}, steepness: {log: [2, 200]}}
    skip:
      - {where: {task: cifar10_fragments}, reason: CIFAR-10 needs a download}
      - {where: {n: 9}, reason: 3×3 fragments are too slow for a first run}
  cpu:
    trial: {steps: 3000, halve_lr_every: 750, lr: 3e-3, evaluations: 6}
    seeds: [42, 84, 126]
    search: false
    skip:
      where:
        task: cifar10_fragments
        n: 4
        method: [diffsort_logistic, diffsort_logistic_art, diffsort_reciprocal, diffsort_cauchy]
      reason: table3_full has these cells
