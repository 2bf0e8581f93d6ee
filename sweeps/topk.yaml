name: topk
title: Top-k classification
kind: topk
trial:
  task: cifar10
  k: 1
grid:
  method: [cross_entropy, fast_sort, sinkhorn, neuralsort, error_free]
seeds: [42, 84, 126, 168, 210]
search: # every loss gets this budget
  trials: 12
  fraction: 0.1 # of the steps
  space: # a loss searches the settings that it has
    lr: {log: [3e-4, 3e-2]}
    strength: {log: [0.01, 1]}
    epsilon: {log: [0.005, 0.5]}
    temperature: {log: [0.03, 3]}
    steepness: {log: [0.3, 30]}

profiles:
  quick:
    trial:
      task: mnist
      width: 0.125
      steps: 150
      halve_lr_every: 60
      batch_size: 32
      lr: 1e-2
      evaluations: 5
    seeds: [42, 84]
    search: false
  cpu:
    trial: {width: 0.25, steps: 1400, halve_lr_every: 400, evaluations: 4}
    seeds: [42, 84, 126]
    search: {trials: 6, batch: 2, fraction: 0.2}
  paper:
    trial: {shift: 4}
