"""Settings for a run that takes a moment."""

from sortsweep.experiments.catalog import KINDS

SORTING = KINDS["sorting"]
SMALL = {"task": "mnist_fragments", "n": 4, "seed": 42, "steps": 30, "lr": 3e-3, "width": 0.25}
SMALL |= {"batch_size": 16, "evaluations": 3, "valid_sequences": 100, "test_sequences": 100}


def settings(**given):
    return SORTING.resolve(SMALL | given, {})
