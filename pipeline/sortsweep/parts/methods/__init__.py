"""The methods that a study can name: a sorter, its settings and where tuning them starts."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    sorter: str  # a class of sortcore
    arguments: tuple[str, ...]  # the settings that its constructor is given
    sigmoid: str | None = None  # set by the method's name
    hard_loss: bool = False
    revision: int = 1


_LENGTHS = (3, 5, 7, 9, 15, 32)
# The optimal sigmoid's are the paper's (Table 20). The rest are unconfirmed: docs/protocol.md.
_STEEPNESS = {
    "logistic": (79, 30, 33, 54, 32, 128),
    "logistic_art": (15, 20, 13, 34, 16, 29),
    "reciprocal": (14, 60, 69, 44, 120, 1140),
    "cauchy": tuple(round(math.pi * value, 1) for value in (14.5, 51, 71, 15, 40, 169)),
    "optimal": (6, 20, 29, 32, 25, 124),
}
SIGMOIDS = tuple(_STEEPNESS)
_NETWORK = ("steepness", "sigmoid", "network")

METHODS = {
    "error_free": Method("ErrorFreeSort", _NETWORK, hard_loss=True),
    **{f"diffsort_{name}": Method("DiffSort", _NETWORK, sigmoid=name) for name in SIGMOIDS},
    "neuralsort": Method("NeuralSort", ("temperature",)),
    "sinkhorn": Method("SinkhornSort", ("epsilon", "max_iterations")),
    "fast_sort": Method("FastSort", ("strength", "regularizer")),
}


def starting_steepness(sigmoid: str, n: int) -> float:
    """The starting point at the listed length whose ratio to `n` is nearest to 1."""
    nearest = min(_LENGTHS, key=lambda length: abs(math.log(length / n)))
    return float(_STEEPNESS[sigmoid][_LENGTHS.index(nearest)])
