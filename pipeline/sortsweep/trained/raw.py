"""A trained network behind the preprocessing that its training data had."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from sortsweep.data.features import find_columns
from sortsweep.data.scaling import RANKING_LIMIT, standardise
from sortsweep.errors import UserError
from sortsweep.trained.inputs import Inputs


class RawScorer(nn.Module):
    """It maps raw items `(n, *item_shape)` to scores `(n,)`, and a batch of them to `(batch, n)`.

    An image is whole numbers from 0 to 255. A feature vector is in the units of the source.
    """

    shift: Tensor
    scale: Tensor

    def __init__(
        self,
        scorer: nn.Module,
        inputs: Inputs,
        pixel_range: tuple[float, float],
        *,
        is_ranking: bool = False,
    ) -> None:
        super().__init__()
        self._is_ranking = is_ranking  # then NaN is a missing feature, and an outlier is cut off
        self.scorer, self.inputs, self.item_shape = scorer, inputs, inputs.item_shape
        self._is_image = inputs.feature_mean is None
        low, high = pixel_range
        pixel = 255 / (high - low)
        shift = -low * pixel if self._is_image else inputs.feature_mean
        scale = pixel if self._is_image else inputs.feature_std
        # As in preparation: float32 would lose a feature such as a time in seconds since 1970.
        exact = torch.float32 if self._is_image else torch.float64
        self.register_buffer("shift", torch.tensor(shift, dtype=exact))
        self.register_buffer("scale", torch.tensor(scale, dtype=exact))

    def forward(self, items: Tensor | ArrayLike) -> Tensor:
        raw = self._checked(items).to(self.shift.device, self.shift.dtype)
        limit = RANKING_LIMIT if self._is_ranking else math.inf
        prepared = standardise(raw, self.shift, self.scale, limit).float()
        is_batch = prepared.dim() == len(self.item_shape) + 2
        scores: Tensor = self.scorer(prepared if is_batch else prepared[None])
        return scores if is_batch else scores[0]

    def order(self, items: Tensor | ArrayLike) -> Tensor:
        """The items' indices, with that of the first or best item first."""
        scores: Tensor = self(items)
        return scores.argsort(descending=self.inputs.highest_first, stable=True)

    def predict(self, items: ArrayLike) -> NDArray[np.float32]:
        """As MLflow calls a model."""
        with torch.no_grad():
            scores: NDArray[np.float32] = self(items).float().numpy()
        return scores

    def _features_of(self, table: Any) -> Any:
        """A DataFrame's columns by their names, or by their numbers if the model knows no names."""
        given = list(map(str, table.columns))
        if self.inputs.feature_names and self.inputs.has_named_columns:
            table = table.iloc[:, find_columns(given, self.inputs.feature_names, "The table")]
        elif given and all(map(str.isdigit, given)):
            table = table.iloc[:, np.argsort(list(map(int, given)))]
        return table.astype(object).where(table.notna(), np.nan)  # pandas' NA is no float

    def _checked(self, items: Tensor | ArrayLike) -> Tensor:
        if not isinstance(items, Tensor):
            if hasattr(items, "iloc") and hasattr(items, "columns") and not self._is_image:
                items = self._features_of(items)
            try:
                items = torch.from_numpy(np.array(items, None if self._is_image else np.float64))
            except (TypeError, ValueError) as error:
                raise UserError(f"The items must be an array of numbers: {error}") from error
        rank, sizes = len(self.item_shape), ", ".join(map(str, self.item_shape))
        if items.shape[-rank:] != self.item_shape or items.dim() - rank not in (1, 2):
            raise UserError(
                f"The items must have the shape (n, {sizes}) or (batch, n, {sizes}), "
                f"but have {tuple(items.shape)}."
            )
        if not self._is_image:
            if (items.isinf() if self._is_ranking else ~items.isfinite()).any():
                raise UserError("The items hold NaN or infinity, which this model never saw.")
        elif items.is_floating_point() or (items.long() != items.to(torch.uint8)).any():
            # Floats may run to 1 or to 255, and a wrong guess would give wrong scores.
            raise UserError("Raw images must be whole numbers from 0 to 255, such as uint8.")
        return items
