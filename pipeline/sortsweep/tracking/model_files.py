"""What tracking has to be told about a run's model, whose code it does not know."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sortsweep.store.records import Record
from sortsweep.studies.project import Project

if TYPE_CHECKING:
    from numpy.typing import NDArray


class ModelFiles(Protocol):
    """`trained.export.Exported` describes each of these."""

    files: Mapping[str, Path | bytes]
    weights: Path
    example: NDArray[Any]
    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...]
    requirements: Sequence[str]


Export = Callable[[Project, Record], ModelFiles]
