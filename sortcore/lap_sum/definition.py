"""LapSum in plain PyTorch: the definition that its kernels are held to.

Let F be the Laplace distribution function, and S(b) the sum of F((b - x_i) / temperature) over a
list. S is a soft count of the items below b, so it rises from 0 to n. Ranks are values of S.
Everything else is made of thresholds: the points at which S reaches a given level.

With m items below b, S(b) = m - p / 2 + q / 2. Here p sums exp(-distance) over the items below,
and q over those above. Between two neighbours the product of p and q is constant, so a threshold
is the root of a quadratic.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists.padding import lengths, set_apart, with_padding_apart
from sortcore._lists.ties import Ties
from sortcore._runtime.precision import widened

_OUT_OF_REACH = 800  # temperatures, at which exp(-distance) is 0 in float64


def plain_output(
    output: str, x: Tensor, mask: Tensor | None, temperature: float | Tensor, k: int
) -> Tensor:
    """The ``sort``, ``rank`` or ``topk_weights`` of finite lists (batch, n)."""

    def unpadded(x: Tensor) -> Tensor:
        sums = LaplaceSum(x, temperature)
        if output == "topk_weights":
            return sums.topk_weights(k)
        return sums.ranks() if output == "rank" else sums.values()

    return with_padding_apart(unpadded, output, x, mask, _OUT_OF_REACH * temperature)


def plain_loss(
    scores: Tensor, keys: Tensor, mask: Tensor | None, temperature: float | Tensor, ties: str
) -> Tensor:
    """Minus the items' mean log-likelihood in each list."""
    x = scores if mask is None else set_apart(scores, mask, _OUT_OF_REACH * temperature)
    true, n = Ties(keys, mask, ties), lengths(x, mask)
    logarithms = LaplaceSum(x, temperature).log_likelihoods(true)
    if mask is not None:
        logarithms = logarithms.where(mask & (true.size < n), 0)
    return -(logarithms / n).sum(1).to(scores.dtype)


class _Thresholds(NamedTuple):
    """The points ``anchor + temperature * offset``. Added up, those near 1e30 would merge."""

    anchor: Tensor  # an item's value
    offset: Tensor

    def at(self, index: Tensor) -> "_Thresholds":
        return _Thresholds(self.anchor.gather(1, index), self.offset.gather(1, index))


class LaplaceSum:
    """The function S of each list in x, (batch, n). Results are in the device's widest float."""

    def __init__(self, x: Tensor, temperature: float | Tensor) -> None:
        self._x, self._temperature = widened(x), temperature
        self._far = torch.finfo(self._x.dtype).max / 8
        self._ascending, self._order = self._x.sort(dim=1)
        self._gaps = self._scaled(self._ascending.diff())
        decays = (-self._gaps).exp()
        both_ways = pad(torch.stack([decays, decays.flip(1)]), (1, 0))
        below, above = _decaying_sums(both_ways, torch.ones_like(both_ways))
        # At each sorted item: p and q, each with the item's own term of 1.
        self._below, self._above = below, above.flip(1)
        self._sorted_ranks = self._count(1, x.shape[1]) + (self._above - self._below) / 2

    def ranks(self) -> Tensor:
        """S(x_i) + 1/2."""
        return torch.scatter(self._sorted_ranks, 1, self._order, self._sorted_ranks)

    def values(self) -> Tensor:
        """The thresholds of the levels 1/2, 3/2, ..."""
        anchor, offset = self._thresholds(self._count(1, self._x.shape[1]) - 0.5)
        return anchor + offset * self._temperature

    def topk_weights(self, k: int) -> Tensor:
        """Each item's weight beyond the threshold of the level n - k, for 0 < k < n."""
        level = self._x.shape[1] - k
        ahead = self._ahead(self._thresholds(self._count(level, level)), self._x)
        tail = (-ahead.where(ahead > 0, -ahead)).exp() / 2
        return tail.where(ahead > 0, 1 - tail)

    def columns(self, k: int) -> Tensor:
        """The first k columns of P, (batch, n, k): each item's weight between two thresholds."""
        first = torch.arange(k, device=self._x.device).expand(len(self._x), k)
        return self._log_weights(self._x.T[..., None], first, first + 1, k).exp().transpose(0, 1)

    def log_likelihoods(self, true: Ties) -> Tensor:
        """The logarithm of each item's weight on the positions that it may take."""
        return self._log_weights(self._x, true.first, true.stop, self._x.shape[1])

    def _log_weights(self, x: Tensor, first: Tensor, stop: Tensor, most: int) -> Tensor:
        """log(F(v) - F(u)), where u and v lead from x to the thresholds of first and stop."""
        n = self._x.shape[1]
        last = min(most, n - 1)
        inner = self._thresholds(self._count(1, last))
        lower, upper = inner.at((first - 1).clamp(min=0)), inner.at((stop - 1).clamp(max=last - 1))
        u = self._ahead(lower, x).where(first > 0, -self._far)
        v = self._ahead(upper, x).where(stop < n, self._far)
        width = self._ahead(upper, lower.anchor) - lower.offset
        width = width.where((first > 0) & (stop < n), self._far)
        # In a tail the weight is a product, so a far-off item keeps its gradient.
        in_tail = torch.where(v <= 0, v, -u) + (-(-width).expm1()).log()
        is_between = (u < 0) & (v > 0)
        between = (-u.where(is_between, -1).expm1() - (-v.where(is_between, 1)).expm1()).log()
        return torch.where(is_between, between, in_tail) - math.log(2)

    def _thresholds(self, levels: Tensor) -> _Thresholds:
        """Where S reaches each of the levels, which lie strictly between 0 and n."""
        n = self._x.shape[1]
        wanted = levels + torch.full_like(self._sorted_ranks[:, :1], 0.5)
        m = torch.searchsorted(self._sorted_ranks.detach(), wanted)
        low, high = (m - 1).clamp(min=0), m.clamp(max=n - 1)
        p_low, q_high = self._below.gather(1, low), self._above.gather(1, high)
        gap = pad(self._gaps, (1, 1), value=self._far).gather(1, m)
        # q - p is twice the excess. Solving for the larger of the two avoids cancellation.
        excess = levels - m
        size = excess.abs().where(excess != 0, 1)
        larger = size + (size.square() + p_low * q_high * (-gap).exp()).sqrt()
        offset = torch.where(excess > 0, (larger / q_high).log(), (p_low / larger).log())
        offset = offset.where(excess != 0, (gap + (p_low / q_high).log()) / 2)
        return _Thresholds(self._ascending.gather(1, high.where(excess > 0, low)), offset)

    def _ahead(self, thresholds: _Thresholds, x: Tensor) -> Tensor:
        """(threshold - x) / temperature."""
        return self._scaled(thresholds.anchor - x) + thresholds.offset

    def _scaled(self, difference: Tensor) -> Tensor:
        return (difference / self._temperature).clamp(-self._far, self._far)

    def _count(self, first: int, last: int) -> Tensor:
        return torch.arange(first, last + 1, dtype=self._x.dtype, device=self._x.device)


def _decaying_sums(decays: Tensor, terms: Tensor) -> Tensor:
    """``sums[i] = terms[i] + decays[i] * sums[i - 1]`` along the last axis, in O(n) work.

    ``logcumsumexp`` would be shorter, but it rounds away the items beside an outlier, and its
    second derivative is NaN wherever a gradient is 0.
    """
    n = terms.shape[-1]
    if n == 1:
        return terms
    even_decays, odd_decays = pad(decays, (0, n % 2)).unflatten(-1, (-1, 2)).unbind(-1)
    even_terms, odd_terms = pad(terms, (0, n % 2)).unflatten(-1, (-1, 2)).unbind(-1)
    odd = _decaying_sums(even_decays * odd_decays, odd_terms + odd_decays * even_terms)
    even = even_terms + even_decays * pad(odd, (1, 0))[..., :-1]
    return torch.stack([even, odd], dim=-1).flatten(-2)[..., :n]
