"""The training loop, which every kind that trains a neural network shares."""
