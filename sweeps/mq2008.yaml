name: mq2008
title: Sorters and the usual methods on MQ2008
kind: ranking
trial:
  task: mq2008
  steps: 300 # for LambdaMART, trees
  batch_size: 16
  n: 32
  evaluations: 6
rows:
  - {method: "sortsweep.losses:mse"}
  - {method: "sortsweep.losses:pairwise_logistic"}
  - {method: "sortsweep.losses:listnet"}
  - {method: lambdamart}
  - {method: neuralsort}
  - {method: sinkhorn}
  - {method: fast_sort}
  - {method: lapsum}
  - {method: softsort}
  - {method: diffsort_logistic}
  - {method: diffsort_logistic_art}
  - {method: diffsort_reciprocal}
  - {method: diffsort_cauchy}
  - {method: diffsort_optimal}
  - {method: error_free, loss: spearman} # through the order it would repeat the row above
grid:
  fold: [1, 2, 3, 4, 5]
seeds: [42]
search: # in each fold apart, since one fold's validation part is another's test part
  trials: 3
  batch: 3
  fraction: 0.25 # of the steps
  space: # a method searches the settings that it has. The sorters adapt their sharpness
    lr: {log: [1e-3, 1e-2]}
    shrinkage: {log: [0.02, 0.2]}
    leaves: {log: [4, 32]}

profiles:
  quick:
    trial: {steps: 50, evaluations: 2}
    search: false
  paper:
    seeds: [42, 84, 126, 168, 210]
    search: {trials: 24, batch: 4, fraction: 1}
