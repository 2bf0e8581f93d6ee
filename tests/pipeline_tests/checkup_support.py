"""Items for a checkup's processes, which end in each way that one can."""

import os
import time

import torch


def process_id(_turn):
    return {"id": os.getpid()}


def fail(_turn):
    raise RuntimeError("plain")


def break_cuda(_turn):
    raise torch.AcceleratorError("CUDA error: an illegal memory access")


def die(_turn):
    os._exit(7)


def hang(_turn):
    time.sleep(600)
