"""A sorter's definition on plain batches, and the way to it from any batch.

An ``output`` names a result: ``sort``, ``rank``, ``topk_weights``, ``permutation``, ``loss``, or
``columns`` for the first ``k`` columns of the permutation matrix.
"""

import inspect
import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists import non_finite
from sortcore._lists.exact import exact_order, exact_output, with_exact_values
from sortcore._lists.masked_matrices import from_columns, is_mostly_padding
from sortcore._lists.matrix_losses import soft_loss
from sortcore._lists.padding import LengthGroups, lengths, real_positions, without_padding
from sortcore._lists.scale import StandardScores, standardized_sort, within_range
from sortcore._lists.ties import count_distinct, rank_errors
from sortcore._lists.top_weights import last_columns, nearest_weights
from sortcore._runtime.execution import has_autocast, is_eager, is_only_compiled, without_autocast
from sortcore._runtime.memory import require_room
from sortcore._runtime.precision import cast
from sortcore._runtime.settings import WithSettings

_METHODS = {
    "permutation": "batch_permutation",
    "sort": "batch_sort",
    "rank": "batch_rank",
    "topk_weights": "batch_topk_weights",
    "loss": "batch_loss",
}


class BatchSorter(WithSettings):
    """The part of ``Sorter`` that knows only rows (batch, n) and their mask."""

    _infinity_distance: ClassVar[float] = non_finite.INFINITY_DISTANCE
    # Whether the results are those of the hard sort, whatever the setting.
    _gives_exact_results: ClassVar[bool] = False
    # Whether, if there is a matrix, the values, the ranks and the loss are computed from it.
    _works_through_matrix: ClassVar[bool] = True
    # Faster ways than the derived ones. With "masked_rank", say, batch_rank takes mask=, which
    # spares a call for each length. With "columns", _leading_columns needs no whole matrix. With
    # "compiled_rank", the operator that torch.compile calls deals with NaN and infinities itself.
    # With "masked_columns", _leading_columns takes mask=, and every masked result comes from it.
    # The last columns are then the first ones of -x.
    # With "any_k", batch_topk_weights solves for a tensor k. With "mixtures", there is _mixtures.
    _shortcuts: ClassVar[tuple[str, ...]] = ()
    _batch_loss_takes_ties: ClassVar[bool] = True
    _knows_list_losses: ClassVar[bool] = True  # Whether batch_loss is the mean of _list_losses.

    def __init_subclass__(cls, **options: Any) -> None:
        """A class that replaces a part of the definition inherits no shortcut around it."""
        super().__init_subclass__(**options)
        definer = next(base for base in cls.__mro__ if vars(base).keys() & _METHODS.values())
        cls._shortcuts = vars(definer).get("_shortcuts", ())
        cls._knows_list_losses = "_list_losses" in vars(definer)
        cls._batch_loss_takes_ties = "ties" in inspect.signature(cls.batch_loss).parameters

    @property
    def has_permutation(self) -> bool:
        """Whether ``permutation`` and ``reorder`` are available."""
        return type(self).batch_permutation is not BatchSorter.batch_permutation

    # The definition, on plain batches

    def batch_permutation(self, x: Tensor) -> Tensor:
        """``P`` of shape (batch, n, n): the weight of item ``i`` at position ``j``."""
        raise NotImplementedError(
            f"{type(self).__name__} must define batch_permutation or batch_rank."
        )

    def batch_sort(self, x: Tensor) -> Tensor:
        """The ascending values, of shape (batch, n). By default ``P^T x``, or else exact."""
        if not self.has_permutation:
            return x.sort().values
        require_room(x)
        return (x[:, None] @ self.batch_permutation(x))[:, 0]

    def batch_rank(self, x: Tensor) -> Tensor:
        """The ranks from 1, of shape (batch, n). By default ``P (1, ..., n)``."""
        require_room(x)
        positions = torch.arange(1, x.shape[1] + 1, dtype=x.dtype, device=x.device)
        matrix = self.batch_permutation(x)
        # An item's weights need not sum to 1, and more weight would pass for a higher rank.
        return matrix @ positions / matrix.sum(2) if self._adapts else matrix @ positions

    def batch_topk_weights(self, x: Tensor, k: int) -> Tensor:
        """Membership among the ``k`` largest, of shape (batch, n), for 0 < k < n.

        By default the sum of the last ``k`` columns of ``P``. Without a matrix, the weights
        in [0, 1] that sum to ``k`` and lie nearest to the ranks.
        """
        if not self.has_permutation:
            return nearest_weights(self.batch_rank(x), k)
        if "masked_columns" in self._shortcuts:
            require_room(x, columns=k)
            return self._leading_columns(-x, k).sum(2)
        require_room(x)
        return self.batch_permutation(x)[..., -k:].sum(dim=-1)

    def batch_loss(self, scores: Tensor, keys: Tensor, ties: str = "stable") -> Tensor:
        """The training loss, a mean over the batch. ``keys`` has any real type.

        By default ``soft_loss`` of ``P``. Without a matrix, the ranks' mean squared error, where
        items with equal keys share their mean error. An override need not take ``ties``.
        """
        return self._list_losses(scores, keys, ties).mean()

    def _list_losses(self, scores: Tensor, keys: Tensor, ties: str) -> Tensor:
        if self.has_permutation:
            return soft_loss(self.batch_permutation(scores), keys, ties=ties, reduction="none")
        return rank_errors(self.batch_rank(scores), keys, None, ties).square().mean(1)

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        """The first ``k`` columns of ``P``, of shape (batch, n, k), for 0 < k <= n."""
        if not self.has_permutation:
            return self._columns_from_topk_weights(x, k)
        require_room(x)
        return self.batch_permutation(x)[..., :k]

    def _columns_from_topk_weights(self, x: Tensor, k: int) -> Tensor:
        beyond = [self._of_finite("topk_weights", None, x.shape[1] - j, x) for j in range(k + 1)]
        return -torch.stack(beyond, dim=-1).diff()

    # How a sorter suits itself to lists of n items, where n is a number or a tensor

    def _standard_spread(self, output: str, n: Any) -> Any:
        """The spread that ``standardize`` gives a list, so a number suits every length alike."""
        return 1.0

    def _adapted_spread(self, output: str, n: Any) -> Any:
        """The spread that a list is stretched to, for which the nominal sharpness is right."""
        raise NotImplementedError

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        """That spread for ``loss``, and about the loss of a random order, which is its unit.

        Keys with few distinct ``levels`` need no fine order, and train better with a soft one.
        """
        raise NotImplementedError

    # From any batch to that definition

    def _matrix(self, rows: Tensor, mask: Tensor | None, descending: bool) -> Tensor:
        self._require_matrix()
        require_room(rows)
        return self._output("permutation", rows, mask, descending)

    def _require_matrix(self) -> None:
        if not self.has_permutation:
            raise NotImplementedError(
                f"{type(self).__name__} has no permutation matrix, so it has no permutation() "
                "or reorder(). Use sort(), rank(), topk_weights() or topk(), or another sorter."
            )

    def _output(
        self, output: str, rows: Tensor, mask: Tensor | None, descending: bool = False, k: Any = 0
    ) -> Tensor:
        """For ``topk_weights``, k may be a tensor (batch, 1) if the shortcut "any_k" is there."""
        rows = -rows if descending else rows
        if has_autocast(rows):
            with without_autocast(rows):
                return self._output(output, rows, mask, k=k)
        if mask is not None and rows.numel() and not self._takes_mask(output, mask):
            by_length = LengthGroups(mask)
            results = [self._output(output, own, None, k=k) for own in by_length.split(rows)]
            return by_length.join(results, output, k)
        compute = partial(self._of_finite, output, mask, k)
        if self._standardizes and rows.numel() and rows.shape[1] > 1:
            compute = partial(self._in_spreads, output, mask, k)
        if self.hard is True and rows.numel():
            compute = partial(with_exact_values, compute, exact_output(output, rows, mask, k))
        elif mask is None and rows.shape[1] > 1 and self._is_one_operator(output, rows):
            return compute(rows)
        if non_finite.known_finite(rows) or rows.numel() == 0:
            return compute(rows)
        # Soft values are averages, which a distant stand-in would drag along.
        far = 2.0 if output == "sort" and not self._standardizes else self._far
        return non_finite.of_any_scores(compute, output, rows, mask, far)

    @property
    def _far(self) -> float:
        return math.inf if self._standardizes else self._infinity_distance

    def _takes_mask(self, output: str, mask: Tensor) -> bool:
        return "masked_" + output in self._shortcuts or (
            "masked_columns" in self._shortcuts and not is_mostly_padding(mask)
        )

    def _weights_for_each(self, rows: Tensor, mask: Tensor | None, k: Tensor) -> Tensor:
        """``topk_weights`` with a k for each list, (batch, 1). Where that is NaN, so are they."""
        known = k.nan_to_num().clamp(max=rows.shape[1])  # A group may be shorter than its k.
        if "any_k" in self._shortcuts:
            weights = self._output("topk_weights", rows, mask, k=known)
        elif is_eager(known) or not self.has_permutation:
            weights = self._output("topk_weights", rows, mask, k=0)
            for each in filter(None, known.unique().tolist()):
                own = known[:, 0] == each
                found = self._output(
                    "topk_weights", rows[own], None if mask is None else mask[own], k=int(each)
                )
                weights = weights.index_put((own,), found)
        else:  # The values of k cannot be looked at.
            weights = last_columns(self._matrix(rows, mask, False), mask, known)
        return weights + k.detach().clamp(0, 0).to(weights.dtype)

    def _mixed(self, rows: Tensor, mask: Tensor | None, items: Tensor, k: int) -> Tensor:
        """The mixtures of items (batch, n, d) at the first k positions: (batch, k, d)."""
        n, items = rows.shape[1], items if mask is None else items.where(mask[..., None], 0)
        if "mixtures" not in self._shortcuts or 0 in (rows.numel(), k, items.shape[2]) or n < 2:
            require_room(rows, columns=k)
            weights = self._output("columns", rows, mask, k=k)
            return cast(pad(weights, (0, k - weights.shape[2])), items.dtype).mT @ items
        finite = rows = without_padding(rows, mask)
        if not (is_finite := non_finite.known_finite(rows)):
            finite = non_finite.with_stand_ins(rows, self._far)
        scores = self._standard("columns", finite, mask) if self._standardizes else finite
        is_hard, taken = self.hard is True, min(k, n)
        mixed = self._mixtures(scores, mask, items.detach() if is_hard else items, taken)
        mixed = cast(mixed, items.dtype)
        if is_hard:
            exact = items.take_along_dim(exact_order(rows, mask)[:, :taken, None], 1)
            mixed = exact + (mixed - mixed.detach())
        if not is_finite:
            mixed = mixed.masked_fill(rows.isnan().any(1)[:, None, None], math.nan)
        if mask is not None:
            mixed = mixed.where(real_positions(mask)[:, :taken, None], 0)
        return mixed if k == taken else pad(mixed, (0, 0, 0, k - taken))

    def _mixtures(self, x: Tensor, mask: Tensor | None, items: Tensor, k: int) -> Tensor:
        """The same for finite scores and 0 < k <= n, for the shortcut "mixtures"."""
        raise NotImplementedError

    def _is_one_operator(self, output: str, rows: Tensor) -> bool:
        has_one = "compiled_" + output in self._shortcuts
        return (
            has_one
            and not self._standardizes
            and is_only_compiled(rows)
            and not self._learns_a_setting()
        )

    def _standard(self, output: str, rows: Tensor, mask: Tensor | None) -> Tensor:
        return StandardScores(mask, stretch=self._stretch(output, rows, mask))(rows)

    def _stretch(self, output: str, rows: Tensor, mask: Tensor | None) -> Any:
        spread_for = self._adapted_spread if self._adapts else self._standard_spread
        return spread_for(output, _sizes(rows, mask))

    def _in_spreads(self, output: str, mask: Tensor | None, k: Any, rows: Tensor) -> Tensor:
        compute = partial(self._of_finite, output, mask, k)
        if output == "sort":
            stretch = self._stretch(output, rows, mask)
            result = standardized_sort(lambda x: compute(x * stretch) / stretch, rows, mask)
        else:
            result = compute(self._standard(output, rows, mask))
        if self._gives_exact_results:  # Standardizing rounds, and may even merge neighbours.
            return compute(rows.detach()).detach() + (result - result.detach()).nan_to_num(0.0)
        return within_range(result, rows, mask) if output == "sort" else result

    def _of_finite(self, output: str, mask: Tensor | None, k: Any, rows: Tensor) -> Tensor:
        batch, n = rows.shape
        # Trivial results are still computed from the rows, so that backward() works.
        if mask is not None and rows.numel() and "masked_columns" in self._shortcuts:
            return from_columns(self._leading_columns, output, rows, mask, k, bool(self._adapts))
        if output == "columns":
            k = min(k, n)
            if batch == 0 or n < 2 or k == 0:
                return self._with_learned(rows)[..., None].expand(-1, n, k) * 0 + 1
            definer = type(self) if "columns" in self._shortcuts else BatchSorter
            return definer._leading_columns(self, rows, k)
        if output == "topk_weights" and (
            batch == 0 or n < 2 or not (isinstance(k, Tensor) or 0 < k < n)
        ):
            whole = k.clamp(max=1).to(rows.dtype) if isinstance(k, Tensor) else min(k, 1)
            return without_padding(self._with_learned(rows) * 0 + whole, mask)
        if batch == 0 or n < 2:
            rows = self._with_learned(rows)
            if output == "sort":
                return rows.clone() if mask is None else rows.where(mask, 0)
            return (rows if output == "rank" else rows[..., None].expand(-1, n, n)) * 0 + 1
        method, arguments = (
            getattr(self, _METHODS[output]),
            (rows, k) if output == "topk_weights" else (rows,),
        )
        result: Tensor = method(*arguments) if mask is None else method(*arguments, mask=mask)
        expected = (batch, n, n) if output == "permutation" else (batch, n)
        if result.shape != expected:
            raise ValueError(
                f"{type(self).__name__}.batch_{output} must return shape {expected}, "
                f"but returned {tuple(result.shape)}."
            )
        return result

    def _losses(
        self, scores: Tensor, mask: Tensor | None, keys: Tensor, ties: str, *, each: bool
    ) -> Tensor:
        """Each list's loss, (batch,). Unless ``each`` is wanted, only their sum need be right."""
        if mask is not None and scores.numel() and not self._takes_mask("loss", mask):
            by_length = LengthGroups(mask)
            pairs = zip(by_length.split(scores), by_length.split(keys), strict=True)
            parts = [self._losses(own, None, true, ties, each=each) for own, true in pairs]
            return by_length.join(parts, "loss")
        scores, keys = without_padding(scores, mask), without_padding(keys, mask)
        if scores.shape[0] == 0 or scores.shape[1] < 2:
            zeros = self._with_learned(scores.nan_to_num() * 0).sum(1)
            return non_finite.with_nan_of(zeros, scores)
        if (
            "masked_loss" not in self._shortcuts
            and self._works_through_matrix
            and self.has_permutation
        ):
            require_room(scores)
        finite, is_finite = scores, non_finite.known_finite(scores)
        if not is_finite:
            finite = non_finite.with_stand_ins(scores, self._far)
        with without_autocast(scores):
            if self._adapts:
                losses = self._adapted_losses(finite, mask, keys, ties)
            else:
                finite = self._standard("loss", finite, mask) if self._standardizes else finite
                losses = self._finite_losses(finite, mask, keys, ties, each)
        losses = losses if is_finite else non_finite.with_nan_of(losses, scores)
        return non_finite.with_nan_of(losses, keys)

    def _adapted_losses(
        self, scores: Tensor, mask: Tensor | None, keys: Tensor, ties: str
    ) -> Tensor:
        n = _sizes(scores, mask)
        levels = n if ties == "stable" else count_distinct(keys, mask)
        stretch, usual = self._adapted_loss(n, scores.new_zeros(len(scores), 1) + levels)
        standard = StandardScores(mask, stretch=stretch)(scores)
        losses = self._finite_losses(standard, mask, keys, ties, each=True)
        return losses.unsqueeze(1).div(usual).squeeze(1)

    def _finite_losses(
        self, scores: Tensor, mask: Tensor | None, keys: Tensor, ties: str, each: bool
    ) -> Tensor:
        if mask is not None:
            return self._list_losses(scores, keys, ties, mask=mask)  # type: ignore[call-arg]
        if type(self).batch_loss is BatchSorter.batch_loss or (each and self._knows_list_losses):
            return self._list_losses(scores, keys, ties)
        rule = {"ties": ties} if self._batch_loss_takes_ties else {}
        if not each:
            return self.batch_loss(scores, keys, **rule).expand(len(scores))
        lists = zip(scores.split(1), keys.split(1), strict=True)
        return torch.stack([self.batch_loss(own, true, **rule) for own, true in lists])


def _sizes(rows: Tensor, mask: Tensor | None) -> Any:
    """The lists' number of real items: a number, or floats of shape (batch, 1)."""
    n = lengths(rows, mask)
    return n.to(rows.dtype) if isinstance(n, Tensor) else n
