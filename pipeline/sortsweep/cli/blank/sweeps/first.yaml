title: Two sorters on shuffled digits
trial: {task: mnist_fragments, n: 4}
rows:
  - {method: lapsum}
  - {method: neuralsort}
seeds: [0, 1, 2]
