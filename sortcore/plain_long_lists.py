"""FastSort and LapSum on padded lists, in plain PyTorch: what their CPU kernels compute."""

from typing import NamedTuple

import torch
from torch import Tensor

from sortcore._lists.padding import LengthGroups, real_positions, set_apart
from sortcore._lists.ties import Ties

_OUT_OF_REACH = 800  # temperatures, at which exp(-distance) is 0 in float64


class ListCall(NamedTuple):
    """One use of a sorter for long lists: its settings, and the result that is wanted."""

    kind: str  # "laplace" for LapSum, or FastSort's regularizer: "l2" or "kl"
    output: str  # "sort", "rank", "topk_weights" or "loss"
    k: int  # 0, except for "topk_weights"
    setting: float | Tensor  # the temperature or the strength


def plain_result(x: Tensor, mask: Tensor | None, call: ListCall) -> Tensor:
    """The result for finite lists (batch, n). The entropic sort comes without its reflection."""
    if mask is None:
        return _unpadded(x, call).to(x.dtype)
    if call.kind == "laplace":
        gap = _OUT_OF_REACH * call.setting
    elif call.output != "sort":
        gap = (x.shape[1] + 1) * call.setting  # Nothing pools across it.
    else:  # FastSort's values pool the more, the further apart they are.
        groups = LengthGroups(mask)
        results = [own if own.shape[1] < 2 else _unpadded(own, call) for own in groups.split(x)]
        return groups.join(results, "sort")
    apart = set_apart(x, mask, gap, above=call.output != "topk_weights")
    result = _unpadded(apart, call).to(x.dtype)
    if call.output == "rank":
        return result.where(mask, result.detach())
    return result.where(real_positions(mask) if call.output == "sort" else mask, 0)


def _unpadded(x: Tensor, call: ListCall) -> Tensor:
    from sortcore.fast_sort.definition import Projection
    from sortcore.fast_sort.kernels import project
    from sortcore.lap_sum.definition import LaplaceSum

    if call.kind != "laplace":
        projection = Projection(call.setting, call.kind == "kl", call.output == "sort", call.k)
        return project(x, projection)
    sums = LaplaceSum(x, call.setting)
    if call.output == "topk_weights":
        return sums.topk_weights(call.k)
    return sums.ranks() if call.output == "rank" else sums.values()


def plain_loss(
    scores: Tensor, keys: Tensor, mask: Tensor | None, call: ListCall, ties: str
) -> Tensor:
    """The sum over the lists of LapSum's loss."""
    from sortcore.lap_sum.definition import LaplaceSum

    x = scores if mask is None else set_apart(scores, mask, _OUT_OF_REACH * call.setting)
    true = Ties(keys, mask, ties)
    logarithms = LaplaceSum(x, call.setting).log_likelihoods(true)
    if mask is None:
        return -logarithms.mean(1).sum().to(scores.dtype)
    lengths = mask.sum(1, keepdim=True)
    shares = torch.where(mask & (true.size < lengths), logarithms, 0) / lengths.clamp(min=1)
    return -shares.sum().to(scores.dtype)
