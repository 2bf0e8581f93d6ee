"""SVHN's whole house numbers (Netzer et al.): format 1, packed or unpacked, or .npz files."""

import io
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from sortsweep.data.catalog import SVHN
from sortsweep.data.datasets import digit_struct, official
from sortsweep.data.datasets.archives import members, reading
from sortsweep.data.datasets.digit_struct import DigitStruct, HouseNumber
from sortsweep.data.datasets.download import Remote, download
from sortsweep.data.draft import Draft, Facts
from sortsweep.data.formats.pictures import channels_first, opened
from sortsweep.data.parallel import mapped
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLITS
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
_BOXES_AT_ONCE = 512

Picture = tuple[Path, bytes | None, HouseNumber]  # no bytes: the path is a file of its own


def load(source: Source, draft: Draft) -> Facts:
    download(source, MIRRORS, FILES)
    if pair := official.pair_in_npz(source, SHAPE, largest_key=999_999):
        return official.write_pair(draft, pair, SVHN)

    paths = {part: path for part in _VALIDATION if (path := _find(source, part))}
    indices = {part: _index_of(path, draft.scratch / part) for part, path in paths.items()}
    processes = sum(map(digit_struct.count, indices.values())) >= PROCESSES_FROM
    numbers = {part: _read_index(index, part, processes) for part, index in indices.items()}
    keys: dict[str, list[int]] = {split: [] for split in SPLITS}
    places = {}  # of each picture: its split, and its row there
    for part, entries in numbers.items():
        valid = official.held_out(len(entries), _VALIDATION[part])
        for entry, is_valid in zip(entries, valid, strict=True):
            split = "valid" if is_valid else "test" if part == "test" else "train"
            places[part, entry.name] = split, len(keys[split])
            keys[split].append(entry.number)
    facts = official.facts_of({split: len(keys[split]) for split in SPLITS}, SHAPE, SVHN)

    items = {s: draft.rows(f"{s}_items", (facts[s], *SHAPE), np.uint8) for s in SPLITS}
    for part, entries in numbers.items():
        pictures, label = _pictures(paths[part], entries), f"SVHN {part}: crops"
        for name, pixels in mapped(_named_crop, pictures, label, len(entries), processes):
            split, row = places[part, name]
            items[split].write(row, pixels[None])
    for split in SPLITS:
        draft.add(f"{split}_keys", np.array(keys[split], dtype=np.int64))
    return facts


def official_files(name: str) -> list[str]:
    return [file.name for file in FILES]


def blank(name: str) -> Arrays:
    return official.blank_images(SHAPE)


def _find(source: Source, name: str) -> Path | None:
    """The part's folder or archive. A local copy may do without `extra`."""
    places = [f"{name}.tar.gz"] + ([f"{name}/{_INDEX}"] if source.kind == "local" else [])
    path = source.look_for(*reversed(places))
    if path is None and name != "extra":
        raise UserError(f"{source.folder} has no {' or '.join(places)}, which svhn needs.")
    return path.parent if path is not None and path.name == _INDEX else path


def _index_of(path: Path, copy: Path) -> DigitStruct:
    """It reads an archive to its end, to find damage before the work."""
    if path.is_dir():
        return DigitStruct(path / _INDEX, path / _INDEX)
    for member, file in tqdm(members(path), f"Checking {path.name}", unit=" files", delay=2):
        if member == _INDEX:
            with reading(path), copy.open("wb") as target:
                shutil.copyfileobj(file, target)
    if not copy.exists():
        raise UserError(f"{path} has no {_INDEX}. It must be SVHN's format 1.")
    return DigitStruct(copy, path / _INDEX)


def _read_index(index: DigitStruct, part: str, processes: bool) -> list[HouseNumber]:
    firsts = range(0, digit_struct.count(index), _BOXES_AT_ONCE)
    slices = (slice(first, first + _BOXES_AT_ONCE) for first in firsts)
    read, label = partial(digit_struct.read, index), f"SVHN {part}: boxes"
    numbers = list(chain(*mapped(read, slices, label, len(firsts), processes)))
    if len({entry.name for entry in numbers}) < len(numbers):
        raise UserError(f"{index.shown} is damaged: it lists a picture twice.")
    return numbers


def _pictures(path: Path, numbers: list[HouseNumber]) -> Iterator[Picture]:
    if path.is_dir():
        # Not watched: stamping 250,000 files would slow every later command.
        yield from ((path / entry.name, None, entry) for entry in numbers)
        return
    waiting = {entry.name: entry for entry in numbers}
    for name, file in members(path):
        if name in waiting:
            yield path / name, file.read(), waiting.pop(name)
    if waiting:
        raise UserError(f"{path} has no {next(iter(waiting))}, which its {_INDEX} lists.")


def _named_crop(picture: Picture) -> tuple[str, NDArray[np.uint8]]:
    """The box with its margin, as far as the picture reaches, stretched to 64×64."""
    path, content, (name, _, (left, top, right, bottom)) = picture
    across, down = (right - left) * MARGIN / 2, (bottom - top) * MARGIN / 2
    widened = [left - across, top - down, right + across, bottom + down]
    with opened(path, None if content is None else io.BytesIO(content)) as image:
        box = tuple(np.clip(widened, 0, 2 * image.size))
        crop = image.convert("RGB").resize(SHAPE[1:], Image.Resampling.BILINEAR, box)
    return name, channels_first(crop)
