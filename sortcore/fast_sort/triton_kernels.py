"""Pool adjacent violators on a GPU, in one launch.

A program takes one list and solves it bottom-up, like a merge sort. When two solved halves are
joined, violators can only be at the seam, so each lane takes one seam and pools outwards from it.

A block is held at its last position, as two sums taken relative to that position. With
dz = (z - z[last]) / strength and dw = w - w[last], its level is

    z[last] / strength - w[last] + numerator / denominator         L2: Σ (dz - dw) and the size
    z[last] / strength - w[last] + log(numerator / denominator)    entropic: Σ exp(dz) and Σ exp(dw)
"""

from collections.abc import Iterator

import torch
import triton
import triton.language as tl
from torch import Tensor

from sortcore._runtime.gpu import passes_self_check
from sortcore.fast_sort import definition
from sortcore.fast_sort.definition import Projection

MOST_LANES = 512


def _lanes_for(n: int) -> int:
    """The lanes of the variant that takes lists of ``n`` items."""
    return 32 if n <= 256 else MOST_LANES


def find_blocks(ascending: Tensor, projection: Projection) -> Tensor:
    """As sortcore.fast_sort.definition.find_blocks, without making the host wait."""
    batch, n = ascending.shape
    lists = ascending.to(torch.float64).contiguous()
    ends = torch.ones_like(lists, dtype=torch.bool)
    links = lists.new_empty((batch, 2, n), dtype=torch.int32)
    sums = lists.new_empty((batch, 2, n))
    # Triton would round a float argument to float32.
    strength = lists.new_full((1,), float(projection.strength))
    lanes = _lanes_for(n)
    with torch.cuda.device_of(lists):
        pool[(batch,)](
            lists,
            projection.grid(lists),
            strength,
            ends,
            links,
            sums,
            n,
            entropic=projection.entropic,
            sorts=projection.sorts,
            lanes=lanes,
            num_warps=lanes // 32,
        )
    return ends


def variant_works(device: torch.device, n: int, entropic: bool, sorts: bool) -> bool:
    """Whether the variant for lists of ``n`` items finds the definition's blocks."""
    variant = (_lanes_for(n), entropic, sorts)
    return passes_self_check("FastSort", device, variant, lambda: _compare(device, *variant))


def _compare(
    device: torch.device, lanes: int, entropic: bool, sorts: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    """The kernel's blocks beside the definition's, on lists that have many of each size."""
    n = 2 * lanes + 75  # more seams than lanes
    assert _lanes_for(n) == lanes
    generator = torch.Generator().manual_seed(0)
    gaps = torch.rand(2, n, dtype=torch.float64, device="cpu", generator=generator)
    ascending = (2 * gaps).cumsum(-1)
    if entropic and not sorts:
        ascending = ascending.log()
    projection = Projection(1.0, entropic, sorts)
    yield (
        find_blocks(ascending.to(device), projection),
        definition.find_blocks(ascending, projection),
    )


@triton.jit
def _load_block(z, w, numerators, denominators, last, mask):  # type: ignore[no-untyped-def]
    return (
        tl.load(z + last, mask=mask, other=0.0),
        tl.load(w + last, mask=mask, other=0.0),
        tl.load(numerators + last, mask=mask, other=1.0),
        tl.load(denominators + last, mask=mask, other=1.0),
    )


@triton.jit
def _join(low, high, strength, entropic: tl.constexpr):  # type: ignore[no-untyped-def]
    """Whether two neighbouring blocks violate the order, and the sums of their union."""
    z_gap = (high[0] - low[0]) / strength
    w_gap = high[1] - low[1]
    if entropic:
        violated = tl.exp(z_gap - w_gap) * high[2] * low[3] < low[2] * high[3]
        num = high[2] + low[2] * tl.exp(-z_gap)
        den = high[3] + low[3] * tl.exp(-w_gap)
    else:
        gap = z_gap - w_gap
        violated = (gap * high[3] + high[2]) * low[3] < low[2] * high[3]
        num = high[2] + low[2] - gap * low[3]
        den = high[3] + low[3]
    return violated, num, den


@triton.jit(do_not_specialize=["n"])
def pool(  # type: ignore[no-untyped-def]
    lists,
    grid,
    strength_at,
    ends,
    links,
    sums,
    n,
    entropic: tl.constexpr,
    sorts: tl.constexpr,
    lanes: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * n
    if sorts:
        z, w = grid, lists + row
    else:
        z, w = lists + row, grid
    ends += row
    first_of, last_of = links + 2 * row, links + 2 * row + n
    numerators, denominators = sums + 2 * row, sums + 2 * row + n
    strength = tl.load(strength_at)
    lane = tl.arange(0, lanes)

    done = 0
    while done < n:
        at = done + lane
        tl.store(first_of + at, at, mask=at < n)
        tl.store(last_of + at, at, mask=at < n)
        tl.store(numerators + at, 1.0 if entropic else 0.0, mask=at < n)
        tl.store(denominators + at, 1.0, mask=at < n)
        done += lanes

    half = 1
    while half < n:
        tl.debug_barrier()
        seams = ((n - 1) // half + 1) // 2
        done = 0
        while done < seams:
            real = done + lane < seams
            first = (2 * tl.where(real, done + lane, 0) + 1) * half
            floor, ceiling = first - half, tl.minimum(first + half, n) - 1
            last = tl.load(last_of + first, mask=real, other=0)
            z_top, w_top, num, den = _load_block(z, w, numerators, denominators, last, real)
            growing = real
            while tl.max(growing.to(tl.int32), axis=0) > 0:
                left = growing & (first > floor)
                right = growing & (last < ceiling)
                new_first = tl.load(first_of + first - 1, mask=left, other=0)
                new_last = tl.load(last_of + last + 1, mask=right, other=0)
                low = _load_block(z, w, numerators, denominators, first - 1, left)
                high = _load_block(z, w, numerators, denominators, new_last, right)

                violated, new_num, new_den = _join(
                    low, (z_top, w_top, num, den), strength, entropic
                )
                left &= violated
                tl.store(ends + first - 1, False, mask=left)
                first = tl.where(left, new_first, first)
                num, den = tl.where(left, new_num, num), tl.where(left, new_den, den)

                violated, new_num, new_den = _join(
                    (z_top, w_top, num, den), high, strength, entropic
                )
                right &= violated
                tl.store(ends + last, False, mask=right)
                last = tl.where(right, new_last, last)
                num, den = tl.where(right, new_num, num), tl.where(right, new_den, den)
                z_top, w_top = tl.where(right, high[0], z_top), tl.where(right, high[1], w_top)
                growing = left | right
            tl.store(first_of + last, first, mask=real)
            tl.store(last_of + first, last, mask=real)
            tl.store(numerators + last, num, mask=real)
            tl.store(denominators + last, den, mask=real)
            done += lanes
        half *= 2
