"""Lists in units of their own spread, with the way back.

Everything is built from the gaps between sorted neighbours, so no offset matters.

- The spread is the mean of the upper half of the distinct scores less that of the lower half. It
  leaves out 1/32 of them at each end, but at least one score, or an eighth if that is less. It is
  scaled to about the standard deviation of normal scores.
- A gap that dwarfs the median gap is a break, such as a mask of -1e9 leaves. It fades out of the
  spread, so short lists resist an outlier too, and long ones a whole crowd of them.
- A long list is smooth if no step between its 129 evenly spaced quantiles, the outer three aside,
  is 0 or dwarfs the median step. Then equal scores all count and no gap is a break, so the spread
  can be found by selection. Sorted values, which need a sort anyway, do without this rule.
- A gap of more than a few spreads is shortened to its logarithm. An outlier then keeps its place
  and a gradient, but neither swamps a loss nor takes the precision of the other items.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists.long_lists import not_too_long
from sortcore._lists.padding import lengths, real_positions, without_padding
from sortcore._runtime.bridge import Kernel
from sortcore._runtime.cpu import imported
from sortcore._runtime.precision import WORKING_TYPES, widened


class Limits(NamedTuple):
    """The constants of the definition. Gaps are those of half the scores, which cannot overflow."""

    least_spread: float  # Below it a list counts as constant, or its gradient would overflow.
    infinite_gap: float  # One that leads to the largest float, which stands in for an infinity.
    least_left_out: float = 1 / 32  # at each end
    most_left_out: float = 1 / 8
    break_per_gap: float = 4.0  # in median gaps, times their number
    least_break: float = 64.0  # in median gaps
    knee: float = 2.0  # in spreads
    widest_step: float = 256.0  # of a smooth list, in median steps
    long: float = 2.0**14  # items


_LIMITS = {
    dtype: Limits(torch.finfo(dtype).tiny / torch.finfo(dtype).eps, torch.finfo(dtype).max / 4)
    for dtype in WORKING_TYPES
}


@dataclass
class StandardScores(Kernel):
    """The real items of finite lists (batch, n), about their median and in units of their spread.

    The gradient passes through the spread, so nothing that is computed from the scores rewards a
    change of scale. With ``way_back``, n + 1 more columns follow: for each position, half its
    exact value less the spread times its standard score; and then that (half) spread.
    """

    mask: Tensor | None
    way_back: bool = False
    stretch: Any = 1.0  # multiplies the scores: a number, or one for each list

    def __call__(self, x: Tensor) -> Tensor:
        return super().__call__(not_too_long(x))

    def forward(self, x: Tensor) -> Any:
        return imported("sortcore._lists.scale_cpu").forward(self, x, _LIMITS[x.dtype])

    def backward(self, grad: Tensor, state: Any) -> Any:
        return imported("sortcore._lists.scale_cpu").backward(grad, state)

    def borrowed(self) -> tuple[Tensor | None, ...]:
        return (self.mask,)

    def by_operators(self, x: Tensor) -> Tensor:
        limits, mask = _LIMITS[x.dtype], self.mask
        halves, order = without_padding(widened(x) / 2, mask, math.inf).sort(dim=1, stable=True)
        real = None if mask is None else real_positions(mask)
        halves = without_padding(halves, real)
        gaps = without_padding(halves.diff(), None if real is None else real[:, 1:])
        is_smooth = None
        if x.shape[1] >= limits.long and not self.way_back:
            is_smooth = _is_smooth(halves.detach(), lengths(x, mask), limits)
        spread, middle, trusted = _measured(gaps, limits, is_smooth, real)
        knee = limits.knee * spread
        beyond = gaps.where(gaps > knee, knee).log() - knee.log()
        steps = torch.where(gaps > knee, knee, gaps) / spread + limits.knee * beyond
        ascending = pad(steps.cumsum(1), (1, 0))
        ascending = without_padding(ascending - ascending.gather(1, middle), real)
        scores: Tensor = torch.scatter(ascending, 1, order, ascending) * self.stretch
        if self.way_back:
            return torch.cat([scores, halves - spread * ascending, spread], dim=1).to(x.dtype)
        # A pair is often close by chance, and its gradient of 1 / gap would then drown all others.
        # So it is at most 1 / the scores' size.
        floor = halves.detach().gather(1, middle).abs() * (trusted < 2)
        damping = (spread.detach() / floor).clamp(max=1)
        return (scores.detach() + (scores - scores.detach()) * damping).to(x.dtype)


def _is_smooth(ascending: Tensor, n: Tensor | int, limits: Limits) -> Tensor:
    places = torch.arange(3, 126, device=ascending.device) * (n - 1) // 128
    steps = ascending.gather(1, places.expand(len(ascending), -1)).diff().sort().values
    least, median, widest = (steps[:, at, None] for at in (0, steps.shape[1] // 2, -1))
    return (
        (least > limits.least_spread) & (widest / limits.widest_step <= median) & (n >= limits.long)
    )


def _measured(
    gaps: Tensor, limits: Limits, is_smooth: Tensor | None, real: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each list's spread, the position of its median, and how many gaps count: each (batch, 1)."""
    fixed = gaps.detach()
    is_finite = fixed < limits.infinite_gap
    counts = (fixed > 0) & is_finite
    count = counts.sum(1, keepdim=True)
    median = fixed.where(counts, math.inf).sort().values.gather(1, (count - 1).clamp(min=0) // 2)
    widest = median * (limits.break_per_gap * count).clamp(min=limits.least_break)
    # As a function of the scores, this would push a close pair further the wrong way.
    trust = (widest / fixed).square().clamp(max=1) * is_finite
    if is_smooth is not None:
        counts = counts | (is_smooth if real is None else is_smooth & real[:, 1:])
        count, trust = counts.sum(1, keepdim=True), trust.masked_fill(is_smooth, 1)
    below = (counts.cumsum(1).to(gaps.dtype) + ~counts / 2) / (count + 1)
    outer = (1 / (count + 1).to(gaps.dtype)).clamp(limits.least_left_out, limits.most_left_out)
    weights = (below.minimum(1 - below) - outer).clamp(min=0) * trust
    of_normal_scores = 0.8 * (1 - 2 * outer) ** 2.7  # a fit, which is good to 5%
    spread = (weights * gaps).sum(1, keepdim=True) / of_normal_scores
    # A single gap is always the same number of spreads, and would have no gradient to learn from.
    trusted = (trust * counts).sum(1, keepdim=True)
    spread = spread.where(trusted > 1.0001, spread.detach())
    middle = (below < 0.5).sum(1, keepdim=True)
    return spread.where(spread > limits.least_spread, 0.5), middle, trusted


def standardized_sort(sort: Callable[[Tensor], Tensor], x: Tensor, mask: Tensor | None) -> Tensor:
    """The exact values, moved as far as ``sort`` moves the standard scores."""
    n = x.shape[1]
    scores, offsets, spread = StandardScores(mask, way_back=True)(x).split([n, n, 1], dim=1)
    values: Tensor = 2 * (offsets + spread * sort(scores))
    return values


def within_range(values: Tensor, x: Tensor, mask: Tensor | None) -> Tensor:
    """Sorted values, of which any beyond the least or greatest of ``x`` becomes that item."""
    least = without_padding(x, mask, math.inf).amin(1, keepdim=True)
    greatest = without_padding(x, mask, -math.inf).amax(1, keepdim=True)
    # Not clamp(), which leaves half of a constant list without a gradient.
    values = least.where(values < least, greatest.where(values > greatest, values))
    return values if mask is None else values.where(real_positions(mask), 0)
