"""Fused kernels, and the plumbing that they share. Nothing here is public."""
