"""Differentiable sorting and ranking for PyTorch."""

from sortcore.metrics import acc_em, acc_ew
from sortcore.networks import DiffSort, ErrorFreeSort
from sortcore.permutation_losses import hard_loss, soft_loss
from sortcore.sorter import Sorter

SORTERS: dict[str, type[Sorter]] = {
    "ErrorFreeSort": ErrorFreeSort,
    "DiffSort": DiffSort,
}

__all__ = [
    "SORTERS",
    "DiffSort",
    "ErrorFreeSort",
    "Sorter",
    "acc_em",
    "acc_ew",
    "hard_loss",
    "soft_loss",
]
