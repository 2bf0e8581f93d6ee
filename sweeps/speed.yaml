name: speed
title: Speed
kind: speed
trial:
  batch_size: 128
  max_n: 16384
  max_seconds: 0.5 # a sorter is dropped at the first length that is over either cap
  max_megabytes: 500
rows:
  - {method: fast_sort, regularizer: l2}
  - {method: fast_sort, regularizer: kl}
  - {method: lapsum}
  - {method: sinkhorn}
  - {method: neuralsort}
  - {method: softsort}
  - {method: diffsort_logistic}
  - {method: diffsort_logistic_art}
  - {method: diffsort_reciprocal}
  - {method: diffsort_cauchy}
  - {method: diffsort_optimal, network: odd_even}
  - {method: diffsort_optimal, network: bitonic}
  - {method: error_free, network: odd_even}
  - {method: error_free, network: bitonic}
seeds: [42]

profiles:
  quick:
    trial: {max_n: 2048, max_seconds: 0.03}
