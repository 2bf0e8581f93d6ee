name: table2
table: 2
title: Sorting SVHN house numbers
trial:
  task: svhn
rows:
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
  n: [3, 5, 7, 9, 15]
seeds: [42, 84, 126, 168, 210]
search: # the paper does not publish its final settings, so every method gets this budget
  trials: 12
  fraction: 0.1 # of the steps
  space: # a method searches the settings that it has
    lr: {log: [1e-4, 3e-3]}
    steepness: {log: [2, 2000]}
    hard_weight: {choice: [0.001, 0.01, 0.1, 1]}
examples: {method: error_free, scorer: cnn, n: 5}

profiles:
  quick:
    skip: {reason: SVHN needs a download}
  cpu:
    skip: {reason: a scorer needs a GPU to learn house numbers}
