"""Items for a checkup's processes, which end in each way that one can."""

import os
import time


def process_id(_turn):
    return {"id": os.getpid()}


def fail(_turn, message):
    raise RuntimeError(message)


def die(_turn):
    os._exit(7)


def hang(_turn):
    time.sleep(600)
