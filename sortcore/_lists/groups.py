"""The lists of a flat tensor that has a group id for each item, as padded batches."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sortcore._lists.layout import Lists, OnBatch
from sortcore._runtime.bridge import Kernel
from sortcore._runtime.checks import whole
from sortcore._runtime.cpu import imported
from sortcore._runtime.execution import has_cpu_kernels, is_plain_cpu
from sortcore._runtime.memory import require_room
from sortcore._runtime.precision import WORKING_TYPES, as_exact_tensor, as_tensor

# Past this many slots for each item, groups of very different sizes go into separate batches.
_MOST_SLOTS_AN_ITEM = 4
_PACKING = "sortcore._lists.packing_cpu"


def lists_of(x: Tensor, dim: int, mask: Tensor | None, groups: Tensor | None) -> Lists:
    """The lists that the arguments of a public function describe."""
    return Lists(x, dim, mask) if groups is None else Groups(x, mask, _checked_ids(groups, x, dim))


class _Batch(NamedTuple):
    """Groups of like sizes, each in a row that it fills from the start."""

    groups: Tensor | None  # (lists,): counted in ascending order of their ids. None for all.
    items: Tensor | None  # the indices of their items in the flat tensor. None for all.
    places: Tensor  # where each of those items lies in the flattened rows
    filled: Tensor  # (lists, width): False beyond a group's end


class Groups(Lists):
    """The places that a group holds in the flat tensor are its positions."""

    def __init__(self, x: Tensor, mask: Tensor | None, ids: Tensor) -> None:
        super().__init__(x, 0, mask)
        self._ids, self._batches = ids, _batches(ids)
        self.dim = 1  # as in the batches

    @property
    def n(self) -> int:
        return max(len(self._ids), 1)

    @property
    def outer(self) -> tuple[int, ...]:
        return (sum(len(batch.filled) for batch in self._batches),)

    def by_item(self, function: OnBatch, *others: Tensor) -> Tensor:
        results = [
            _Move(batch, to_rows=False)(function(*self._arguments(batch, others)))
            for batch in self._batches
        ]
        return _joined(results, [batch.items for batch in self._batches])

    def by_list(self, function: OnBatch, *others: Tensor) -> Tensor:
        results = [function(*self._arguments(batch, others)) for batch in self._batches]
        return _joined(results, [batch.groups for batch in self._batches])

    def by_pair(self, function: OnBatch, *others: Tensor) -> Tensor:
        """One matrix over all items, which is 0 between groups."""
        require_room(self.scores[None])
        total = self.shape[0]
        indices, matrix = torch.arange(total).to(self._ids.device), self.scores.new_zeros(total**2)
        for batch in self._batches:
            *arguments, items = self._arguments(batch, (*others, indices))
            pairs = batch.filled[:, :, None] & batch.filled[:, None]
            places = (items[:, :, None] * total + items[:, None])[pairs]
            matrix = matrix.index_put((places,), function(*arguments)[pairs])
        return matrix.view(total, total)

    def repeated(self, values: Tensor) -> Tensor:
        return values[self._ids.unique(return_inverse=True)[1]]

    def checked_k(self, k: int, least: int) -> int:
        return whole("k", k, least)

    @property
    def most_k(self) -> float:
        return math.inf

    def _arguments(self, batch: _Batch, others: tuple[Tensor, ...]) -> list[Any]:
        def rows(x: Tensor) -> Tensor:
            return _Move(batch, to_rows=True)(x if batch.items is None else x[batch.items])

        mask = None if batch.places.numel() == batch.filled.numel() else batch.filled
        mask = mask if self._mask is None else rows(self._mask)
        return [rows(self.scores), mask, *map(rows, others)]


@dataclass
class _Move(Kernel):
    """A batch's items to their places in its rows, with zeros between them; or back."""

    batch: _Batch
    to_rows: bool

    def runs_on(self, x: Tensor) -> bool:
        is_scores = x.dtype in WORKING_TYPES and x.ndim == 2 - self.to_rows
        return is_scores and has_cpu_kernels(x)

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        layout = self.batch.places.numpy(), self.batch.filled.shape
        return self.backward(x, layout), layout

    def backward(self, grad: Tensor, state: Any) -> Any:
        return imported(_PACKING).moved(grad, *state)

    def by_operators(self, x: Tensor) -> Tensor:
        _, _, places, filled = self.batch
        if not self.to_rows:
            return x.flatten(0, 1).index_select(0, places)
        # By reading and not by writing, which PyTorch cannot do for every integer type.
        sources = places.new_full((filled.numel(),), len(x))
        sources[places] = torch.arange(len(x), dtype=places.dtype, device=places.device)
        rows = torch.cat([x, x.new_zeros((1, *x.shape[1:]))])[sources]
        return rows.view(*filled.shape, *x.shape[1:])


def _checked_ids(groups: Tensor, x: Tensor, dim: int) -> Tensor:
    x = as_tensor(x)
    if x.ndim != 1 or dim not in (0, -1):
        raise ValueError(
            "With groups, the scores must be one flat tensor and dim is not used, "
            f"but they have shape {tuple(x.shape)} and dim is {dim}."
        )
    try:
        ids = as_exact_tensor(groups, x.device)
    except (TypeError, ValueError) as error:
        raise TypeError(
            "groups must hold a number for each item. For names, pass "
            "numpy.unique(names, return_inverse=True)[1]."
        ) from error
    if ids.shape != x.shape:
        raise ValueError(
            f"groups must hold an id for each item, so have shape {tuple(x.shape)}, "
            f"but has shape {tuple(ids.shape)}."
        )
    if ids.is_floating_point() and ids.isnan().any():
        raise ValueError("groups must hold an id for each item, but one is NaN.")
    return ids


def _batches(ids: Tensor) -> list[_Batch]:
    most_slots = _MOST_SLOTS_AN_ITEM * ids.shape[0]
    has_kernel = is_plain_cpu(ids) and not ids.is_floating_point() and ids.dtype != torch.uint64
    if has_kernel and (found := imported(_PACKING).places_of_groups(ids, most_slots)):
        return [_Batch(None, None, *found)]
    ascending, members = ids.sort(stable=True)
    sizes = ascending.unique_consecutive(return_counts=True)[1]
    starts, parts = sizes.cumsum(0) - sizes, [torch.arange(len(sizes), device=ids.device)]
    if len(sizes) and len(sizes) * int(sizes.max()) > most_slots:
        octaves = sizes.float().log2().ceil()
        parts = [parts[0][octaves == octave] for octave in octaves.unique()]
    batches = []
    for groups in parts:
        columns = torch.arange(int(sizes[groups].max()) if len(groups) else 1, device=ids.device)
        filled = columns < sizes[groups, None]
        items = members[(starts[groups, None] + columns)[filled]]
        batches.append(_Batch(groups, items, filled.flatten().nonzero()[:, 0], filled))
    return batches


def _joined(results: list[Tensor], destinations: list[Any]) -> Tensor:
    """The batches' rows of results, each at its destination."""
    if destinations[0] is None:
        return results[0]
    places = torch.cat(destinations)
    sources = places.scatter(0, places, torch.arange(len(places), device=places.device))
    return torch.cat(results)[sources]
