"""Moves the items of masked or grouped lists to the starts of rows, where kernels expect them."""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from torch import Tensor

from sortcore.groups import MOST_SLOTS_AN_ITEM
from sortcore.kernels.cpu import Array, array_of, inlined, kernel


class Packing(NamedTuple):
    """Where each item goes in an array of ``len(lengths)`` rows and ``width`` columns."""

    places: Array  # in the shape of the scores: an index into the flattened rows
    lengths: Array
    width: int
    mask: Tensor | None  # None for groups, whose padding is never read

    @classmethod
    def of_mask(cls, mask: Tensor) -> "Packing":
        """Each list keeps its row, with its padding last."""
        places, lengths = _places_by_mask(array_of(mask))
        return cls(places, lengths, mask.shape[1], mask)

    @classmethod
    def of_groups(cls, ids: Tensor) -> "Packing | None":
        """A row for each distinct id. None if the rows would be mostly padding."""
        if ids.is_floating_point() or not 0 < len(ids) < 2**28:
            return None
        places, lengths = _places_by_id(array_of(ids).astype(np.int64, copy=False))
        width = int(lengths.max())
        if len(lengths) * width > MOST_SLOTS_AN_ITEM * len(ids):
            return None
        return cls(places, lengths, width, None)

    def pack(self, values: Array) -> Array:
        rows = np.empty((len(self.lengths), self.width), values.dtype)
        _scatter(values, self.places, rows)
        return rows

    def unpack(self, rows: Array) -> Array:
        values = np.empty(self.places.shape, rows.dtype)
        _gather(rows, self.places, values)
        return values

    def fill_padding(self, rows: Array, *, with_ranks: bool) -> None:
        """Give the padding its positions from 1, or else 0."""
        if self.mask is not None:
            _fill(rows, self.lengths, int(with_ranks))


@kernel
def _places_by_mask(mask: Array) -> tuple[Array, Array]:
    batch, n = mask.shape
    places, lengths = np.empty((batch, n), np.int64), np.empty(batch, np.int64)
    for row in range(batch):
        own, out, length = mask[row].view(np.uint8), places[row], 0
        for item in range(n):
            length += own[item]
        lengths[row] = length
        real, padding = row * n, row * n + length
        for item in range(n):
            out[item] = real if own[item] else padding
            real, padding = real + own[item], padding + 1 - own[item]
    return places, lengths


@kernel
def _places_by_id(ids: Array) -> tuple[Array, Array]:
    """The groups are numbered as they first appear, by a hash table that doubles as it fills."""
    places, bits, count = np.empty(len(ids), np.int64), 10, 0
    known, lengths = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64)
    table = np.full(1 << bits, -1, np.int32)
    for item in range(len(ids)):
        slot = _slot_of(ids[item], table, bits, known)
        group = int(table[slot])
        if group < 0:
            group, count = count, count + 1
            table[slot], known[group], lengths[group] = group, ids[item], 0
            if 8 * count > len(table):
                bits += 1
                table = np.full(1 << bits, -1, np.int32)
                for each in range(count):
                    table[_slot_of(known[each], table, bits, known)] = each
        places[item] = group << 32 | lengths[uint64(group)]
        lengths[uint64(group)] += 1
    width = 0
    for group in range(count):
        width = max(width, lengths[group])
    for item in range(len(ids)):
        places[item] = (places[item] >> 32) * width + (places[item] & 0xFFFFFFFF)
    return places, lengths[:count].copy()


@inlined
def _slot_of(name: int, table: Array, bits: int, known: Array) -> uint64:
    slot = (uint64(name) * uint64(0x9E3779B97F4A7C15)) >> uint64(64 - bits)
    while table[slot] >= 0 and known[uint64(table[slot])] != name:
        slot = (slot + uint64(1)) & uint64(len(table) - 1)
    return slot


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
