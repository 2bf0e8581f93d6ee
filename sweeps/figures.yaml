# What the report draws from the code itself. It needs no data set and takes a few seconds.
# Figure 5 shows a trained model, so it comes from a study's `examples`.
name: figures
title: Figures 1-4 and 6, and the architectures of Tables 4-13
kind: figures
rows:
  - {figure: sorting_accuracy, steepness: 1, lists: 10000}  # the paper does not give its steepness
  - {figure: repeated_swaps, steepness: 1}
  - {figure: wiring, n: 5}
  - {figure: sigmoids}
  - {figure: split, n: 9}
  # FLOPs are for one sequence of length n.
  - {figure: architecture, task: mnist_digits, n: 3, scorer: cnn}
  - {figure: architecture, task: mnist_digits, n: 3, scorer: transformer_s}
  - {figure: architecture, task: mnist_digits, n: 3, scorer: transformer_l}
  - {figure: architecture, task: svhn, n: 3, scorer: cnn}
  - {figure: architecture, task: svhn, n: 3, scorer: transformer_s}
  - {figure: architecture, task: svhn, n: 3, scorer: transformer_l}
  - {figure: architecture, task: mnist_fragments, n: 4, scorer: cnn}
  - {figure: architecture, task: mnist_fragments, n: 4, scorer: transformer}
  - {figure: architecture, task: cifar10_fragments, n: 4, scorer: cnn}
  - {figure: architecture, task: cifar10_fragments, n: 4, scorer: transformer}
  # Fast Sort against its strength.
  - {figure: soft_operators, lists: 10000}
  - {figure: trimmed_objective}
seeds: [42]
