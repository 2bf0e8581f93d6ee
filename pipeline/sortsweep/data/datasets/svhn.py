"""SVHN's whole house numbers (Netzer et al.): format 1, packed or unpacked, or .npz files."""

import io
import shutil
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from sortsweep.data.catalog import SVHN
from sortsweep.data.download import Remote, download
from sortsweep.data.draft import Draft, Rows
from sortsweep.data.formats import digit_struct
from sortsweep.data.formats.archives import members, reading
from sortsweep.data.formats.digit_struct import HouseNumber, Index
from sortsweep.data.formats.npz import official_pair
from sortsweep.data.formats.pictures import channels_first, opened
from sortsweep.data.parallel import batched, stream, workers
from sortsweep.data.source import Source
from sortsweep.data.splits import (
    SPLITS,
    Facts,
    blank_items,
    describe,
    held_out,
    write_official,
)
from sortsweep.errors import UserError
from sortsweep.trial import Arrays

SHAPE = (3, 64, 64)
MIRRORS = ["http://ufldl.stanford.edu/housenumbers/"]
FILES = [
    Remote(f"{part}.tar.gz", f"sha256:{checksum}", 2**32)
    for part, checksum in [
        ("train", "4b17bb33b6cd8f963493168f80143da956f28ec406cc12f8e5745a9f91a51898"),
        ("test", "57ac9ceb530e4aa85b55d991be8fc49c695b3d71c6f6a88afea86549efde7fb5"),
        ("extra", "e857e27d1e65bd1e7d3959b094061777f6506bbc39889a0df3bba6a729d60f9c"),
    ]
]
MARGIN = 0.3  # of the box's width and of its height, half on each side
PROCESSES_FROM = 2_000  # pictures; fewer are done before a process has started

_INDEX = "digitStruct.mat"
_VALIDATION = {"train": 3_000, "extra": 2_000, "test": 0}
_BATCH = 128

Picture = tuple[Path, bytes | None, HouseNumber]  # no bytes: the path is a file of its own


@dataclass(frozen=True)
class _Part:
    """One of the three official parts. `path` is its archive or its folder."""

    name: str
    path: Path
    index: Index
    count: int

    def splits(self) -> list[str]:
        """Each picture's split. A sample gives at most a tenth to validation."""
        valid = held_out(self.count, min(_VALIDATION[self.name], self.count // 10))
        return ["valid" if held else "test" if self.name == "test" else "train" for held in valid]


def load(source: Source, draft: Draft) -> Facts:
    download(source, MIRRORS, FILES)
    if pair := official_pair(source, SHAPE, largest_key=999_999):
        return write_official(draft, *pair, SVHN)

    found = {name: _find(source, name) for name in _VALIDATION}
    parts = [_open(name, path, draft.scratch) for name, path in found.items() if path is not None]
    splits = [split for part in parts for split in part.splits()]
    counts = {split: splits.count(split) for split in SPLITS}
    facts = describe(counts, SHAPE, SVHN)
    items = {s: draft.rows(f"{s}_items", (counts[s], *SHAPE), np.uint8) for s in SPLITS}
    keys: dict[str, list[int]] = {split: [] for split in SPLITS}

    with workers(processes=len(splits) >= PROCESSES_FROM) as pool:
        for part in parts:
            numbers = _read_index(pool, part)
            places = {}
            for entry, split in zip(numbers, part.splits(), strict=True):
                places[entry.name] = items[split], len(keys[split])
                keys[split].append(entry.number)
            _write_crops(pool, part, _pictures(part, numbers), places)
    for split in SPLITS:
        draft.add(f"{split}_keys", np.array(keys[split], dtype=np.int64))
    return facts


def official_files(name: str) -> list[str]:
    return [file.name for file in FILES]


def blank(name: str) -> Arrays:
    return blank_items(SHAPE)


def crop(image: Image.Image, box: tuple[float, float, float, float]) -> NDArray[np.uint8]:
    """The box with its margin, as far as the picture reaches, stretched to 64×64."""
    left, top, right, bottom = box
    across, down = (right - left) * MARGIN / 2, (bottom - top) * MARGIN / 2
    widened = [left - across, top - down, right + across, bottom + down]
    left, top, right, bottom = np.clip(widened, 0, 2 * image.size)
    part = image.convert("RGB").resize(
        SHAPE[1:], Image.Resampling.BILINEAR, (left, top, right, bottom)
    )
    return channels_first(part)


def _find(source: Source, name: str) -> Path | None:
    """The part's folder or archive. A local copy may do without `extra`."""
    places = [f"{name}.tar.gz"] + ([f"{name}/{_INDEX}"] if source.kind == "local" else [])
    path = source.look_for(*reversed(places))
    if path is None and name != "extra":
        raise UserError(f"{source.folder} has no {' or '.join(places)}, which svhn needs.")
    return path.parent if path is not None and path.name == _INDEX else path


def _open(name: str, path: Path, scratch: Path) -> _Part:
    """Count a part's pictures. It reads an archive to its end, to find damage before the work."""
    index = Index(path / _INDEX, path / _INDEX)
    if not path.is_dir():
        index = index._replace(path=scratch / f"{name}.mat")
        for member, file in tqdm(members(path), f"Checking {path.name}", unit=" files", delay=2):
            if member == _INDEX:
                with reading(path), index.path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
        if not index.path.exists():
            raise UserError(f"{path} has no {_INDEX}. It must be SVHN's format 1.")
    return _Part(name, path, index, digit_struct.count(index))


def _read_index(pool: Executor, part: _Part) -> list[HouseNumber]:
    slices = (slice(first, first + 4 * _BATCH) for first in range(0, part.count, 4 * _BATCH))
    batches = stream(pool, partial(digit_struct.read, part.index), slices)
    entries = (entry for batch in batches for entry in batch)
    numbers = list(tqdm(entries, f"SVHN {part.name}: boxes", part.count, unit="", delay=2))
    if len({entry.name for entry in numbers}) < len(numbers):
        raise UserError(f"{part.index.shown} is damaged: it lists a picture twice.")
    return numbers


def _pictures(part: _Part, numbers: list[HouseNumber]) -> Iterator[Picture]:
    if part.path.is_dir():
        for entry in numbers:
            # Not watched: stamping 250,000 files would slow every later command.
            yield part.path / entry.name, None, entry
        return
    waiting = {entry.name: entry for entry in numbers}
    for name, file in members(part.path):
        if name in waiting:
            yield part.path / name, file.read(), waiting.pop(name)
    if waiting:
        raise UserError(f"{part.path} has no {next(iter(waiting))}, which its {_INDEX} lists.")


def _write_crops(
    pool: Executor, part: _Part, pictures: Iterator[Picture], places: dict[str, tuple[Rows, int]]
) -> None:
    batches = stream(pool, _crop_batch, batched(pictures, _BATCH))
    crops = (named for batch in batches for named in batch)
    for name, pixels in tqdm(crops, f"SVHN {part.name}: crops", part.count, unit="", delay=2):
        rows, row = places[name]
        rows.write(row, pixels[None])


def _crop_batch(pictures: list[Picture]) -> list[tuple[str, NDArray[np.uint8]]]:
    crops = []
    for path, content, entry in pictures:
        with opened(path, None if content is None else io.BytesIO(content)) as image:
            crops.append((entry.name, crop(image, entry.box)))
    return crops
