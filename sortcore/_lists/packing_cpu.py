"""Moves the items of masked or grouped lists to the starts of rows, where kernels expect them."""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from torch import Tensor

from sortcore._lists.groups import MOST_SLOTS_AN_ITEM
from sortcore._runtime.cpu import Array, array_of, kernel


class Packing(NamedTuple):
    """Where each item goes in an array of ``len(lengths)`` rows and ``width`` columns."""

    # In the shape of the scores: an index into the flattened rows. None if nothing moves.
    places: Array | None
    lengths: Array
    width: int
    mask: Tensor | None  # None for groups, whose padding is never read

    @classmethod
    def of_mask(cls, mask: Tensor) -> "Packing":
        """Each list keeps its row, with its padding last."""
        real = array_of(mask).view(np.uint8)
        lengths, is_packed = _lengths(real)
        places = None if is_packed else _places_by_mask(real, lengths)
        return cls(places, lengths, mask.shape[1], mask)

    @classmethod
    def of_groups(cls, ids: Tensor) -> "Packing | None":
        """A row for each distinct id. None if the rows would be mostly padding."""
        if ids.is_floating_point() or not 0 < len(ids) < 2**28:
            return None
        places, lengths, width = _places_by_id(array_of(ids).astype(np.int64, copy=False))
        if len(lengths) * width > MOST_SLOTS_AN_ITEM * len(ids):
            return None
        return cls(places, lengths, width, None)

    def pack(self, values: Array) -> Array:
        if self.places is None:
            return values
        rows = np.empty((len(self.lengths), self.width), values.dtype)
        _scatter(values, self.places, rows)
        return rows

    def unpack(self, rows: Array) -> Array:
        if self.places is None:
            return rows
        values = np.empty(self.places.shape, rows.dtype)
        _gather(rows, self.places, values)
        return values

    def fill_padding(self, rows: Array, *, with_ranks: bool) -> None:
        """Give the padding its positions from 1, or else 0."""
        if self.mask is not None:
            _fill(rows, self.lengths, int(with_ranks))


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
def _places_by_id(ids: Array) -> tuple[Array, Array, int]:
    """The groups are numbered as they first appear, by a hash table that stays half empty."""
    places, bits, count = np.empty(len(ids), np.int32), 1, 0
    while 1 << bits < 2 * len(ids):
        bits += 1
    known, lengths = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64)
    table = np.full(1 << bits, -1, np.int32)
    for item in range(len(ids)):
        slot = (uint64(ids[item]) * uint64(0x9E3779B97F4A7C15)) >> uint64(64 - bits)
        while table[slot] >= 0 and known[uint64(table[slot])] != ids[item]:
            slot = (slot + uint64(1)) & uint64(len(table) - 1)
        if table[slot] < 0:
            table[slot], known[count], lengths[count] = count, ids[item], 0
            count += 1
        places[item] = table[slot]
        lengths[uint64(table[slot])] += 1
    width, next_places = 0, known
    for group in range(count):
        width = max(width, lengths[group])
    for group in range(count):
        next_places[group] = group * width
    for item in range(len(ids)):
        own = uint64(places[item])
        places[item] = next_places[own]
        next_places[own] += 1
    return places, lengths[:count].copy(), width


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
