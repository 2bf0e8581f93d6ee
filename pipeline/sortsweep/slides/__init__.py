"""The trials of the experiments in the Fast Sort slides (Blondel et al., 2020)."""
