"""A flat tensor with a group id for each item, as padded batches of lists."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sortcore._lists.layout import Lists, as_exact_tensor

# Past this many slots for each item, groups of very different sizes go into separate batches.
MOST_SLOTS_AN_ITEM = 4

OnLists = Callable[..., Tensor]  # takes tensors (lists, width, ...) and mask=


def checked_ids(groups: Tensor, x: Tensor, dim: int) -> Tensor:
    """``groups`` as a tensor of ids beside the flat ``x``."""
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


class _Batch(NamedTuple):
    groups: Tensor  # (lists,): which groups these are, counted in ascending order of their ids
    items: Tensor  # (lists, width): indices into the flat tensor
    filled: Tensor  # (lists, width): False beyond a group's end


class Groups:
    """Runs a function of padded lists on the groups of flat scores.

    The function is given the scores, then the tensors in ``others``, then ``mask=``.

    Args:
        others: Tensors with a row for each item, by the names that an error should use.
        least_width: The lists are padded to at least this length.
    """

    def __init__(
        self,
        groups: Tensor,
        x: Tensor,
        dim: int,
        mask: Tensor | None,
        *,
        least_width: int = 1,
        **others: Tensor,
    ) -> None:
        x = as_exact_tensor(x)
        ids, members = checked_ids(groups, x, dim).sort(stable=True)
        self._tensors = [x, *(as_exact_tensor(other, x.device) for other in others.values())]
        for name, other in zip(others, self._tensors[1:], strict=True):
            if other.shape[:1] != x.shape:
                raise ValueError(
                    f"{name} must have a row for each of the {len(x)} scores, "
                    f"but has shape {tuple(other.shape)}."
                )
        mask = None if mask is None else Lists(x, 0, mask).mask
        self._mask = None if mask is None else mask[0]
        sizes = ids.unique_consecutive(return_counts=True)[1]
        self.count, self.device = len(sizes), x.device
        self._batches = list(_batches(members, sizes, least_width))

    def _results(self, function: OnLists, *per_group: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for groups, items, filled in self._batches:
            mask = filled if self._mask is None else filled & self._mask[items]
            arguments = [tensor[items] for tensor in self._tensors]
            arguments += [tensor[groups] for tensor in per_group]
            yield function(*arguments, mask=None if mask.all() else mask), mask

    def by_item(self, function: OnLists) -> Tensor:
        """A flat result. Each group's row of results goes to the places of its own items."""
        pairs = zip(self._batches, self._results(function), strict=True)
        results = torch.cat([result[batch.filled] for batch, (result, _) in pairs])
        return _placed(results, [batch.items[batch.filled] for batch in self._batches])

    def by_group(self, function: OnLists) -> Tensor:
        """One result for each group, in ascending order of the ids."""
        results = torch.cat([result for result, _ in self._results(function)])
        return _placed(results, [batch.groups for batch in self._batches])

    def by_pair(self, function: OnLists) -> Tensor:
        """A matrix over all items, which holds each group's own matrix and is 0 between groups."""
        total, entries, places = len(self._tensors[0]), [], []
        for (_, items, filled), (result, _) in zip(
            self._batches, self._results(function), strict=True
        ):
            pairs = filled[:, :, None] & filled[:, None]
            entries.append(result[pairs])
            places.append((items[:, :, None] * total + items[:, None])[pairs])
        matrix = entries[0].new_zeros(total * total)
        return matrix.index_put((torch.cat(places),), torch.cat(entries)).view(total, total)

    def mean(self, function: OnLists, *per_group: Tensor) -> Tensor:
        """The mean over the groups that have a real item, from each batch's own mean."""
        means, masks = zip(*self._results(function, *per_group), strict=True)
        counts = torch.stack([mask.any(1).sum() for mask in masks])
        return (torch.stack(means) * counts).sum() / counts.sum().clamp(min=1)


def _batches(members: Tensor, sizes: Tensor, least_width: int) -> Iterator[_Batch]:
    starts = sizes.cumsum(0) - sizes
    parts = [torch.arange(len(sizes), device=sizes.device)]
    if len(sizes) and len(sizes) * int(sizes.max()) > MOST_SLOTS_AN_ITEM * len(members):
        octaves = sizes.float().log2().ceil()
        parts = [parts[0][octaves == octave] for octave in octaves.unique()]
    for groups in parts:
        longest = int(sizes[groups].max()) if len(groups) else 0
        columns = torch.arange(max(longest, least_width), device=sizes.device)
        filled = columns < sizes[groups, None]
        yield _Batch(groups, members[starts[groups, None] + columns * filled], filled)


def _placed(rows: Tensor, destinations: list[Tensor]) -> Tensor:
    places = torch.cat(destinations)
    return rows[places.scatter(0, places, torch.arange(len(places), device=places.device))]
