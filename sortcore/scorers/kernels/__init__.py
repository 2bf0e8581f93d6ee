"""The CPU kernels that train the scorers faster."""
