"""Choose the device, and name the hardware and the versions behind a checkup's figures."""

import importlib.metadata
import platform
import shutil
from contextlib import suppress

import torch

from sortsweep.checkup.items import Figures, Turn
from sortsweep.errors import UserError
from sortsweep.running.execution import hardware
from sortsweep.running.gpus import gpu_problem, gpus_are_off


def describe(turn: Turn) -> Figures:
    """`turn.device` may be "auto". A GPU that torch cannot use is then an error, too."""
    problem = None if turn.device == "cpu" else gpu_problem()
    has_gpu = shutil.which("nvidia-smi") and not gpus_are_off()
    if problem and (turn.device == "cuda" or has_gpu):
        raise UserError(f"Torch can use no GPU here. {problem} For the CPU, pass --device cpu.")
    device = "cpu" if problem or turn.device == "cpu" else "cuda"
    versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
    for package in ("triton", "numba", "diffsort"):
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return {"device": device, "hardware": hardware(device, 1), "versions": versions}
