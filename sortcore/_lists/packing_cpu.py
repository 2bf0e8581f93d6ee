"""Moves the items of masked or grouped lists to the starts of rows, where kernels expect them."""

import numpy as np
import torch
from numpy import uint64
from torch import Tensor

from sortcore._runtime.cpu import Array, array_of, kernel

FULL = np.empty(0, np.int64)  # as the lengths of rows that have no padding


class Packing:
    """Masked lists with the padding last in each row. It moves nothing if that is so already."""

    def __init__(self, mask: Tensor | None) -> None:
        self.lengths, self._places = FULL, None
        if mask is not None:
            real = array_of(mask).view(np.uint8)
            self.lengths, is_packed = _lengths(real)
            self._places = None if is_packed else _places_by_mask(real, self.lengths)

    def pack(self, values: Array) -> Array:
        if self._places is None:
            return values
        _scatter(values, self._places, rows := np.empty_like(values))
        return rows

    def unpack(self, rows: Array, output: str) -> Array:
        """A kernel's result with its padding filled in, and each item back in its own place."""
        if len(self.lengths):
            _fill(rows, self.lengths, int(output == "rank"))
        if self._places is None or output == "sort":
            return rows
        _gather(rows, self._places, values := np.empty_like(rows))
        return values


def places_of_groups(ids: Tensor, most_slots: int) -> tuple[Tensor, Tensor] | None:
    """Each item's place in rows that each hold a group, and a mask of those. None if too many."""
    if not 0 < most_slots < 2**30:
        return None
    places, filled = _places_by_id(array_of(ids).astype(np.int64, copy=False), most_slots)
    return (torch.from_numpy(places), torch.from_numpy(filled)) if len(filled) else None


def moved(x: Tensor, places: Array, shape: tuple[int, ...]) -> Tensor:
    """A flat ``x`` at ``places`` in zeros of the given shape; or rows ``x`` read at ``places``."""
    given = array_of(x)
    if given.ndim == 1:
        _scatter(given, places, result := np.zeros(shape, given.dtype))
    else:
        _gather(given, places, result := np.empty(len(places), given.dtype))
    return torch.from_numpy(result)


@kernel
def _lengths(mask: Array) -> tuple[Array, bool]:
    """Each list's number of real items, and whether all padding is at the ends already."""
    lengths, is_packed = np.empty(len(mask), np.int64), True
    for row in range(len(mask)):
        length, leading = np.int32(0), np.int32(0)
        for item in range(mask.shape[1]):
            length = np.int32(length + mask[row, item])
        for item in range(length):
            leading = np.int32(leading + mask[row, item])
        lengths[row], is_packed = length, is_packed and bool(leading == length)
    return lengths, is_packed


@kernel
def _places_by_mask(mask: Array, lengths: Array) -> Array:
    batch, n = mask.shape
    places = np.empty((batch, n), np.int64)
    for row in range(batch):
        real, padding = row * n, row * n + lengths[row]
        for item in range(n):
            is_real = np.int64(mask[row, item])
            places[row, item] = padding + is_real * (real - padding)
            real, padding = real + is_real, padding + 1 - is_real
    return places


@kernel
def _places_by_id(ids: Array, most_slots: int) -> tuple[Array, Array]:
    """A counting sort by id, into rows. There are no rows if they would take too many slots."""
    least = most = ids[0]
    for item in range(len(ids)):
        least, most = min(least, ids[item]), max(most, ids[item])
    if uint64(most) - uint64(least) >= len(ids):
        ids, least, most = _numbered(ids), 0, len(ids)
    lengths, places = np.zeros(most - least + 1, np.int32), np.empty(len(ids), np.int32)
    for item in range(len(ids)):
        lengths[uint64(ids[item] - least)] += 1
    used, width = lengths.nonzero()[0], np.int64(lengths.max())
    if len(used) * width > most_slots:
        return places, np.zeros((0, 0), np.bool_)
    filled, next_places = np.zeros((len(used), width), np.bool_), lengths
    for row, group in enumerate(used):
        filled[row, : lengths[group]], next_places[group] = True, row * width
    for item in range(len(ids)):
        own = uint64(ids[item] - least)
        places[item] = place = next_places[own]
        next_places[own] = place + 1
    return places, filled


@kernel
def _numbered(ids: Array) -> Array:
    """The ids as 0, 1, ... in their own order, by a hash table that stays half empty."""
    numbers, known, bits, count = np.empty_like(ids), np.empty_like(ids), 1, 0
    while 1 << bits < 2 * len(ids):
        bits += 1
    table = np.full(1 << bits, -1, np.int32)
    for item in range(len(ids)):
        slot = (uint64(ids[item]) * uint64(0x9E3779B97F4A7C15)) >> uint64(64 - bits)
        while table[slot] >= 0 and known[uint64(table[slot])] != ids[item]:
            slot = (slot + uint64(1)) & uint64(len(table) - 1)
        if table[slot] < 0:
            table[slot], known[count] = count, ids[item]
            count += 1
        numbers[item] = table[slot]
    return known[:count].argsort().argsort()[numbers]


@kernel
def _scatter(values: Array, places: Array, rows: Array) -> None:
    source, index, target = values.ravel(), places.ravel(), rows.ravel()
    for item in range(len(source)):
        target[uint64(index[item])] = source[item]


@kernel
def _gather(rows: Array, places: Array, values: Array) -> None:
    source, index, target = rows.ravel(), places.ravel(), values.ravel()
    for item in range(len(target)):
        target[item] = source[uint64(index[item])]


@kernel
def _fill(rows: Array, lengths: Array, slope: int) -> None:
    for row in range(len(rows)):
        tail, first = rows[row, lengths[row] :], np.int32(lengths[row] + 1)
        for at in range(len(tail)):
            tail[at] = np.int32(slope * (first + at))
