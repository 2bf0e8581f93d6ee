"""Differentiable sorting and ranking for PyTorch."""

from sortcore._lists.matrix_losses import hard_loss, soft_loss
from sortcore.fast_sort import FastSort
from sortcore.lap_sum import LapSum
from sortcore.losses import ndcg_loss, spearman_loss, topk_loss, trimmed_mean
from sortcore.metrics import acc_em, acc_ew, spearman
from sortcore.networks import DiffSort, ErrorFreeSort
from sortcore.neural_sort import NeuralSort
from sortcore.retrieval import average_precision, ndcg, recall, reciprocal_rank
from sortcore.sinkhorn_sort import SinkhornSort
from sortcore.soft_sort import SoftSort
from sortcore.sorter import Sorter

SORTERS: dict[str, type[Sorter]] = {
    "ErrorFreeSort": ErrorFreeSort,
    "DiffSort": DiffSort,
    "NeuralSort": NeuralSort,
    "SinkhornSort": SinkhornSort,
    "FastSort": FastSort,
    "LapSum": LapSum,
    "SoftSort": SoftSort,
}

__all__ = [
    "SORTERS",
    "DiffSort",
    "ErrorFreeSort",
    "FastSort",
    "LapSum",
    "NeuralSort",
    "SinkhornSort",
    "SoftSort",
    "Sorter",
    "acc_em",
    "acc_ew",
    "average_precision",
    "hard_loss",
    "ndcg",
    "ndcg_loss",
    "recall",
    "reciprocal_rank",
    "soft_loss",
    "spearman",
    "spearman_loss",
    "topk_loss",
    "trimmed_mean",
]
