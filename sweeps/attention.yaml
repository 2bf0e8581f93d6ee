# The paper's text attends within a sequence, and its released code across the batch. Does that
# explain its 5.6% on 3×3 MNIST fragments? See docs/protocol.md.
name: attention
title: What the Transformer attends to
trial: {n: 9, scorer: transformer, method: error_free}
grid:
  task: [mnist_fragments, cifar10_fragments]
  attention: [within, released]
seeds: [42, 84, 126, 168, 210]
compare: {against: {attention: released}}

profiles:
  quick:
    skip: {reason: 3×3 fragments are too slow for a first run}
  cpu:
    trial: {steps: 15000, halve_lr_every: 3000, lr: 3e-3, evaluations: 15}
    seeds: [42, 84, 126]
