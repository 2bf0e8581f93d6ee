"""CIFAR-10 (Krizhevsky, Nair and Hinton): the archive, its unpacked batches, or .npz files."""

import codecs
import pickle
from pathlib import Path
from typing import IO, Any

import numpy as np

from sortsweep.data.catalog import CIFAR10
from sortsweep.data.datasets import official
from sortsweep.data.datasets.archives import members
from sortsweep.data.datasets.download import Remote, download
from sortsweep.data.datasets.official import LabelledImages
from sortsweep.data.draft import Draft, Facts
from sortsweep.data.source import Source
from sortsweep.errors import UserError
from sortsweep.trial import Arrays

SHAPE = (3, 32, 32)
MIRRORS = ["https://www.cs.toronto.edu/~kriz/"]
ARCHIVE = Remote("cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a", 2**28)
_BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]

_rebuild_array = np.empty(0).__reduce__()[0]
_ARRAY_PARTS = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy.core.multiarray", "_reconstruct"): _rebuild_array,
    ("numpy._core.multiarray", "_reconstruct"): _rebuild_array,
    ("_codecs", "encode"): codecs.encode,
}


class _ArraysOnly(pickle.Unpickler):
    """The batches are pickles, and a local copy has no checksum to vouch for it."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _ARRAY_PARTS[module, name]


def load(source: Source, draft: Draft) -> Facts:
    download(source, MIRRORS, [ARCHIVE])
    pair = official.pair_in_npz(source, SHAPE, largest_key=9) or _from_batches(source)
    return official.write_pair(draft, pair, CIFAR10)


def official_files(name: str) -> list[str]:
    return [ARCHIVE.name]


def blank(name: str) -> Arrays:
    return official.blank_images(SHAPE)


def _from_batches(source: Source) -> official.Pair:
    batches = {}
    if source.kind == "local" and source.look_for(*_places(_BATCHES[0])):
        for name in _BATCHES:
            path = source.require(*_places(name))
            with path.open("rb") as unpacked:
                batches[name] = _read_batch(unpacked, path)
    else:
        archive = source.require(ARCHIVE.name)
        for name, file in members(archive):
            if name in _BATCHES:
                batches[name] = _read_batch(file, archive / name)
        if missing := [name for name in _BATCHES if name not in batches]:
            raise UserError(f"{archive} is damaged: it has no {missing[0]}.")
    *train, test = (batches[name] for name in _BATCHES)
    return LabelledImages(*map(np.concatenate, zip(*train, strict=True))), test


def _places(name: str) -> tuple[str, str]:
    return f"cifar-10-batches-py/{name}", name


def _read_batch(file: IO[bytes], path: Path) -> LabelledImages:
    try:
        batch = _ArraysOnly(file, encoding="latin1").load()
        labels = np.array(batch["labels"], dtype=np.int64)
        images = batch["data"].reshape(len(labels), *SHAPE)
    except Exception as error:  # a damaged pickle raises almost anything
        raise UserError(f"{path} is damaged: {error}.") from error
    if images.dtype != np.uint8 or ((labels < 0) | (labels > 9)).any():
        raise UserError(f"{path} is damaged: it must hold 8-bit pixels and labels from 0 to 9.")
    return LabelledImages(images, labels)
