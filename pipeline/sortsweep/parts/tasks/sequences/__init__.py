"""Each task's batches as tensors. These modules import torch, so they are imported late."""
