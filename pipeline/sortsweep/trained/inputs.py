"""What a run's model takes as input, read from its weights without importing torch."""

import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sortsweep.errors import UserError
from sortsweep.store.records import Record


@dataclass(frozen=True)
class Inputs:
    """
    Attributes:
        item_shape: (channels, height, width), or (features,).
        feature_mean, feature_std: What was taken from each feature before training, and what
            it was then divided by. None for images.
        feature_names: Of ranking data. They are numbers if its file had no header.
        highest_first: Whether the highest score is the best, as in ranking data.
    """

    item_shape: tuple[int, ...]
    feature_mean: list[float] | None = None
    feature_std: list[float] | None = None
    feature_names: list[str] | None = None
    highest_first: bool = False

    @property
    def has_named_columns(self) -> bool:
        return not all(map(str.isdigit, self.feature_names or ()))


def inputs_of(record: Record, weights: Path, main_folder: Path) -> Inputs:
    """The first release's weights need the prepared data in `main_folder`."""
    content = _plain_values(weights)
    item_shape = tuple(content["item_shape"])
    if len(item_shape) > 1:
        return Inputs(item_shape, highest_first=record.kind == "topk")
    assert record.data is not None
    names = record.data["facts"].get("feature_names")
    if "feature_mean" in content:
        mean, std = content["feature_mean"], content["feature_std"]
        return Inputs(item_shape, mean, std, names, highest_first=record.kind == "ranking")

    import numpy as np

    # A prepared folder ends with the start of its digest, so this is the run's own data.
    for folder in (main_folder / "data" / "prepared").glob(f"*-{record.data['digest'][:12]}"):
        try:
            mean, std = (np.load(folder / f"feature_{name}.npy") for name in ("mean", "std"))
        except (OSError, ValueError, EOFError):
            continue
        return Inputs(item_shape, mean.tolist(), std.tolist())
    raise UserError(
        f"{weights} is from a release that kept the features' standardisation with the data, and "
        f"{record.data['name']} is not prepared as it was then. "
        "Put its source back as it was, and run `sortsweep data`."
    )


class _Anything(dict[Any, Any]):
    def __init__(self, *_arguments: object) -> None:
        super().__init__()


class _WithoutTensors(pickle.Unpickler):
    """It resolves no name, so it runs no code."""

    def find_class(self, _module: str, _name: str) -> type[_Anything]:
        return _Anything

    def persistent_load(self, _storage: object) -> None:
        return None


def _plain_values(weights: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(weights) as archive:
            [name] = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as file:
                content: dict[str, Any] = _WithoutTensors(file).load()
        return content | {"item_shape": content["item_shape"]}
    except Exception as error:  # a damaged archive raises almost anything
        raise UserError(
            f"{weights} is damaged. Delete its folder to train the run again."
        ) from error
