# Our own scorer and recipe on fragments. See docs/results.md.
name: beyond_jigsaw
table: beyond
title: The jigsaw scorer on image fragments
trial:
  scorer: jigsaw
  width: 1
  method: diffsort_cauchy
  steepness: 3
  steps: 2000
  batch_size: 64
  optimizer: muon
  schedule: one_cycle
  lr: 5e-3
  weight_decay: 0.05
  clip: 1
  precision: mixed
  evaluations: 4
rows:
  - {task: mnist_fragments, n: 9}
  - {task: cifar10_fragments, n: 4, method: neuralsort, temperature: 0.408}
  - {task: cifar10_fragments, n: 9, method: neuralsort, temperature: 0.408}
  - {task: cifar10_fragments, n: 16, method: neuralsort, temperature: 0.408, steps: 3000, batch_size: 32}
  - {task: cifar10_fragments, n: 64, method: lapsum, temperature: 2, steps: 800, batch_size: 8, rounds: 16, valid_sequences: 400}
seeds: [42, 84, 126]

profiles:
  quick:
    trial: {steps: 200, batch_size: 32, optimizer: adamw, precision: float32}
    seeds: [42]
    skip: {where: {task: cifar10_fragments}, reason: CIFAR-10 needs a download}
