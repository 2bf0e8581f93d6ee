"""Regression tables: a user's CSV, or housing, bodyfat and cadata of the LIBSVM collection."""

from pathlib import Path

import numpy as np

from sortsweep.data.datasets.download import Remote, download
from sortsweep.data.draft import Draft, Facts
from sortsweep.data.forms import tables
from sortsweep.data.scaling import Floats
from sortsweep.data.source import Source
from sortsweep.errors import UserError
from sortsweep.trial import Arrays

MIRRORS = ["https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/regression/"]
SHAPES = {"housing": (506, 13), "bodyfat": (252, 14), "cadata": (20_640, 8)}
_MAX_BYTES = 2**24


def load(source: Source, draft: Draft) -> Facts:
    name = source.name
    if name not in SHAPES:
        return tables.write(draft, *tables.read_regression(tables.own_file(source), source))
    if source.kind == "mlxtend":
        features, targets = _mlxtend_housing(source.require("boston_housing.csv"))
    else:
        remote = Remote(name, None, _MAX_BYTES, lambda path: _is_whole(path, name))
        download(source, MIRRORS, [remote])
        places = [source.path.name] if source.path.is_file() else [name, f"{name}.csv"]
        path = source.require(*(places if source.kind == "download" else reversed(places)))
        features, targets = tables.read_regression(path, source) if path.suffix else _libsvm(path)
    if features.shape != SHAPES[name]:
        raise UserError(
            f"{source.path}: {name} has {SHAPES[name]} rows and features, but this has "
            f"{features.shape}. Give your own table a name of its own."
        )
    if name == "bodyfat" and targets.max() < 2:
        # The body's density, near 1, stands where the percentage of fat should, and vice versa.
        features[:, 0], targets = targets, features[:, 0].copy()
    return tables.write(draft, features, targets)


def official_files(name: str) -> list[str]:
    return [name]


def blank(name: str) -> Arrays:
    generator = np.random.default_rng(0)
    features = generator.normal(size=SHAPES[name])
    return {"features": features, "targets": generator.normal(features.sum(1))}


def _mlxtend_housing(path: Path) -> tuple[Floats, Floats]:
    try:
        table = np.loadtxt(path, delimiter=",", ndmin=2)
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Install mlxtend again.") from error
    return table[:, :-1], table[:, -1]


def _libsvm(path: Path) -> tuple[Floats, Floats]:
    from sklearn.datasets import load_svmlight_file  # it takes a second to import

    try:
        sparse, targets = load_svmlight_file(path, zero_based=False)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path} is not in LIBSVM's format: {str(error)[:100]}.") from error
    widest = max(features for _, features in SHAPES.values())
    if sparse.shape[1] > widest or not np.isfinite([sparse.sum(), targets.sum()]).all():
        raise UserError(f"{path} is damaged: it has too many features, or one that is not finite.")
    return sparse.toarray(), targets


def _is_whole(path: Path, name: str) -> bool:
    """The collection publishes no checksums, so a file is held to its number of rows."""
    try:
        return bool(_libsvm(path)[0].shape == SHAPES[name])
    except UserError:
        return False
