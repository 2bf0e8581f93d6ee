"""Check and time a machine, and above all its GPU, without Ray, DVC, MLflow or Optuna.

`phases` lists the work, `supervisor` hands it to child processes, and `results` keeps what they
find. Only those processes import torch, so a crash or a hang on the GPU costs one item.
"""
