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

from sortcore._lists.padding import lengths, set_apart, with_padding_apart, without_padding
from sortcore._lists.ties import Ties
from sortcore._runtime.precision import widened

OUT_OF_REACH = 800  # temperatures, at which exp(-distance) is 0 in float64


def plain_output(
    output: str, x: Tensor, mask: Tensor | None, temperature: float | Tensor
) -> Tensor:
    """The ``sort`` or ``rank`` of finite lists (batch, n)."""

    def unpadded(x: Tensor) -> Tensor:
        sums = LaplaceSum(x, temperature)
        return sums.ranks() if output == "rank" else sums.values()

    return with_padding_apart(unpadded, output, x, mask, OUT_OF_REACH * temperature)


def plain_topk_weights(
    x: Tensor, mask: Tensor | None, temperature: float | Tensor, k: int | Tensor
) -> Tensor:
    """Each item's weight beyond the threshold of the level n - k, in few operators.

    That threshold lies near the k-th item or in the gap below it. Measured from there, the
    exponentials of all items that matter fit a float, so plain running sums find it.
    """
    wide, n = without_padding(widened(x), mask), x.shape[1]
    ascending = without_padding(wide.detach(), mask, -math.inf).sort().values
    if isinstance(k, int) and mask is None:
        return _beyond(n - k, wide, None, ascending, ascending[:, n - k, None], temperature).to(
            x.dtype
        )
    k = k + torch.zeros_like(wide[:, :1])
    is_open = (k > 0) & (k < lengths(x, mask))
    level = n - k.where(is_open, 0.5)
    kth = ascending.gather(1, level.long().clamp(max=n - 1)).nan_to_num(neginf=0.0)
    weights = _beyond(level, wide, mask, ascending, kth, temperature)
    return without_padding(weights.where(is_open, k > 0), mask).to(x.dtype)


def _beyond(
    level: int | Tensor,
    x: Tensor,
    mask: Tensor | None,
    ascending: Tensor,
    origin: Tensor,
    temperature: float | Tensor,
) -> Tensor:
    """The padding counts as items that lie far below."""
    far = 300 if x.dtype == torch.float64 else 40
    with torch.no_grad():
        rising = ((ascending - origin) / temperature).clamp(-far, far).exp()
        p, q = rising.cumsum(1) / rising, rising.reciprocal().flip(1).cumsum(1).flip(1) * rising
        is_short = q - p + torch.arange(1, 2 * x.shape[1], 2, device=x.device) < 2 * level
        is_above = x > ascending.masked_fill(~is_short, -math.inf).amax(1, keepdim=True)
        is_above = without_padding(is_above, mask)
    rising = without_padding(((x - origin) / temperature).clamp(-far, far), mask, -far).exp()
    below, above = rising.masked_fill(is_above, 0), is_above / rising
    p, q = below.sum(1, keepdim=True), above.sum(1, keepdim=True)
    excess = is_above.sum(1, keepdim=True) + (level - x.shape[1])
    # q / rise - p * rise is twice the excess. Either form of that root would cancel on one side.
    is_high = excess > 0
    larger = excess.where(is_high, -excess) + (p * q + excess * excess).sqrt()
    rise = q.where(is_high, larger) / larger.where(is_high, p)
    weights: Tensor = is_above + (below * rise - above / rise) / 2
    return weights


def plain_loss(
    scores: Tensor, keys: Tensor, mask: Tensor | None, temperature: float | Tensor, ties: str
) -> Tensor:
    """Minus the items' mean log-likelihood in each list."""
    x = scores if mask is None else set_apart(scores, mask, OUT_OF_REACH * temperature)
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

    def mixtures(self, items: Tensor, k: int) -> Tensor:
        """The first k rows of ``P^T items``, for items (batch, n, d), in O(n d)."""
        n, ordered = self._x.shape[1], widened(items).take_along_dim(self._order[..., None], 1).mT
        inner, m = self._thresholds_and_counts(self._count(1, min(k, n - 1)))
        low, high = (m - 1).clamp(min=0), m.clamp(max=n - 1)
        ahead_of = [self._ahead(inner, self._ascending.gather(1, at)) for at in (low, high)]
        from_low = (-ahead_of[0].where(m > 0, self._far)).exp() / 2
        from_high = ahead_of[1].where(m < n, -self._far).exp() / 2
        decays = (-self._gaps).exp()[:, None]
        below = _decaying_sums(pad(decays, (1, 0)), ordered)
        above = _decaying_sums(pad(decays.flip(2), (1, 0)), ordered.flip(2)).flip(2)
        tails = from_high[:, None] * above.take_along_dim(high[:, None], 2)
        tails = tails - from_low[:, None] * below.take_along_dim(low[:, None], 2)
        # Each item counts in full at the position between whose thresholds it lies.
        places = torch.searchsorted(
            m, torch.zeros_like(self._order) + torch.arange(n, device=m.device), right=True
        )
        whole = ordered.new_zeros(*ordered.shape[:2], k + 1)
        whole = whole.scatter_add(2, places[:, None].expand_as(ordered), ordered)
        return (whole[..., :k] + pad(tails, (1, 1)).diff()[..., :k]).mT

    def matrix(self) -> Tensor:
        """P: each item's weight between two thresholds."""
        first = torch.arange(self._x.shape[1], device=self._x.device).expand_as(self._x)
        return self._log_weights(self._x.T[..., None], first, first + 1).exp().transpose(0, 1)

    def log_likelihoods(self, true: Ties) -> Tensor:
        """The logarithm of each item's weight on the positions that it may take."""
        return self._log_weights(self._x, true.first, true.stop)

    def _log_weights(self, x: Tensor, first: Tensor, stop: Tensor) -> Tensor:
        """log(F(v) - F(u)), where u and v lead from x to the thresholds of first and stop."""
        n = self._x.shape[1]
        inner = self._thresholds(self._count(1, n - 1))
        lower, upper = inner.at((first - 1).clamp(min=0)), inner.at((stop - 1).clamp(max=n - 2))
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
        return self._thresholds_and_counts(levels)[0]

    def _thresholds_and_counts(self, levels: Tensor) -> tuple[_Thresholds, Tensor]:
        """Where S reaches each level, strictly between 0 and n, and how many items lie below."""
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
        return _Thresholds(self._ascending.gather(1, high.where(excess > 0, low)), offset), m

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
