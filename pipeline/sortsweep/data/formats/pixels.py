"""Bring arrays of images to 8 bits, channels first, without losing their contrast."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import blocks
from sortsweep.data.source import Source
from sortsweep.errors import UserError

Images = NDArray[Any]

DIM = 0.25  # a set whose brightest pixel is below this share of white was meant for another range


def to_bytes(path: Path, arrays: Mapping[str, Images], source: Source) -> tuple[Images, ...]:
    """The arrays of one data set, given by their names. They share one scale."""
    ends = {name: (images.min().item(), images.max().item()) for name, images in arrays.items()}
    chosen = source.option("pixel_max")
    for name, (low, high) in ends.items():
        if low < 0 or (high > 255 and not chosen):
            raise UserError(
                f"{path}: the pixels of {name} run from {low:g} to {high:g}, but must lie within "
                "0 to 1 or 0 to 255. Scale them to one of these ranges. For your own data with "
                "no negative pixels, the option pixel_max can name the value of white instead."
            )
    lowest, highest = min(low for low, _ in ends.values()), max(high for _, high in ends.values())
    span = f"The pixels run from {lowest:g} to {highest:g}"
    whites: dict[str, float] = {
        name: chosen or (1 if high <= 1 and arrays[name].dtype != np.uint8 else 255)
        for name, (_, high) in ends.items()
    }
    usual = max(whites.values())
    if not chosen and highest < DIM * usual and any(_rounds(a, usual) for a in arrays.values()):
        whites = dict.fromkeys(whites, highest)
        source.warn(
            f"{span}, which is neither 0 to 1 nor 0 to 255, so {highest:g} is taken as white. "
            "The option pixel_max names another value."
        )
    elif len(set(whites.values())) > 1:
        ranges = ", ".join(f"{name} from 0 to {white}" for name, white in whites.items())
        source.warn(f"The images are taken to have different ranges: {ranges}.")
    else:
        source.note(f"{span}, and {usual:g} is taken as white.")
    return tuple(_scaled(_channels_first(path, n, arrays[n]), whites[n]) for n in arrays)


def warn_of_low_contrast(source: Source, darkest: int, brightest: NDArray[np.uint8]) -> None:
    """`brightest` is each image's largest pixel, as training will see it."""
    black = int((brightest < 16).sum())
    if brightest.max() - darkest < DIM * 255:
        fault = f"As 8-bit images, the pixels run only from {darkest} to {brightest.max()} of 255."
    elif 2 * black > len(brightest):
        fault = f"{black:,} of the {len(brightest):,} images use only the range 0 to 15 of 255."
    else:
        return
    source.warn(
        f"{fault} If they should have more contrast, give the value of white as pixel_max (for "
        "arrays and 16-bit grey files), or save them with 8 bits over the whole range."
    )


def _rounds(images: Images, white: float) -> bool:
    """Whether 8 bits would lose detail."""
    scaled = (block * np.float32(255 / white) for block in blocks(images))
    tolerance = 0.2 * images.max() / white
    return any(np.abs(block - np.rint(block)).max() > tolerance for block in scaled)


def _scaled(images: Images, white: float) -> NDArray[np.uint8]:
    if images.dtype == np.uint8 and white == 255:
        return images
    pixels = np.empty(images.shape, np.uint8)
    for rows in blocks(np.arange(len(images)), images[0].size):
        pixels[rows] = np.rint(images[rows] * np.float32(255 / white)).clip(max=255)
    return pixels


def _channels_first(path: Path, name: str, images: Images) -> Images:
    if images.ndim == 3:
        return images[:, None]
    if images.shape[3] in (1, 3):
        return images.transpose(0, 3, 1, 2)
    if images.shape[1] not in (1, 3):
        raise UserError(
            f"{path}: {name} has the shape {images.shape}, but images must have 1 or 3 channels."
        )
    return images
