"""Load a trained model by its run's name in the store, or by its ID in MLflow."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sortsweep.studies.project import load_project
from sortsweep.tracking.lookup import run_named_by
from sortsweep.trained.loading import load_run

if TYPE_CHECKING:
    from torch import nn


def load_scorer(run: str, project: str | os.PathLike[str] = ".", *, raw: bool = False) -> nn.Module:
    """The scorer of a run at its best checkpoint, on the CPU and in evaluation mode.

    It maps items `(batch, n, *item_shape)` to scores `(batch, n)`; a lower score comes first.
    Images are floats in [0, 1] (SVHN: [-1, 1]), and feature vectors are standardised.
    On ranking data a higher score is better, and NaN stands for a missing feature.

    Args:
        run: The run's name, enough of its start to tell it from the others, or its ID in MLflow.
        project: The folder that holds params.yaml.
        raw: Take items as they are in the source, and preprocess them as for training: images
            as whole numbers from 0 to 255, and feature vectors in their own units. They may then
            be a tensor, an array or a DataFrame, whose columns are matched by name if the training
            data had names. One sequence needs no batch dimension, and the scorer's `order(items)`
            gives the indices with the first or best item first.
    """
    opened = load_project(Path(project).resolve())
    return load_run(opened, run_named_by(opened, run), raw=raw)[0]
