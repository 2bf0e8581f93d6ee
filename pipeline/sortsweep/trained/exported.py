"""Load the files that `export.py` has written, wherever they are now."""

import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sortsweep.store.records import read_versioned
from sortsweep.trained.export import ABOUT, CODE, FORMAT, WEIGHTS
from sortsweep.trained.inputs import Inputs
from sortsweep.trained.networks import taking_raw_items, trained_network

_IMPORTS = threading.RLock()


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        self._code = folder / CODE
        self._tops = {path.name.partition(".")[0] for path in self._code.glob("*")}
        self._modules: dict[str, ModuleType] = {}
        about = read_versioned(folder / ABOUT, FORMAT)
        kind, settings = about["kind"], about["settings"]
        with self._own_code():
            network, item_shape = trained_network(kind, settings, folder / WEIGHTS)
        mean, std, names = about["feature_mean"], about["feature_std"], about.get("feature_names")
        inputs = Inputs(item_shape, mean, std, names, highest_first=kind != "sorting")
        self._scorer = taking_raw_items(network, kind, settings, inputs)

    def predict(self, items: ArrayLike, params: object = None) -> NDArray[np.float32]:
        with self._own_code():  # a plug-in may import as it scores
            return self._scorer.predict(items)

    def get_raw_model(self) -> object:
        """MLflow's name for the torch module."""
        return self._scorer

    @contextmanager
    def _own_code(self) -> Iterator[None]:
        """The plug-in as it was trained, even if this process has imported another version."""
        if not self._tops:
            yield
            return
        with _IMPORTS:
            others = self._take_modules()
            sys.modules.update(self._modules)
            sys.path.insert(0, str(self._code))
            importlib.invalidate_caches()
            try:
                yield
            finally:
                sys.path.remove(str(self._code))
                self._modules = self._take_modules()
                sys.modules.update(others)

    def _take_modules(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self._tops]
        return {name: sys.modules.pop(name) for name in names}
