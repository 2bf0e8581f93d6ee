"""Image files as arrays."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from sortsweep.errors import UserError

# Pillow reports a damaged file with any of these.
DAMAGED = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def read_picture(
    path: Path, shape: tuple[int, ...], unless_size: tuple[int, int] | None = None
) -> NDArray[np.uint8]:
    """The picture, upright and stretched to `shape`: (1 or 3, height, width).

    A picture whose (height, width) is `unless_size` keeps that size.
    """
    channels, height, width = shape
    image = open_picture(path).convert("L" if channels == 1 else "RGB")
    if (image.height, image.width) != unless_size:
        image = image.resize((width, height), Image.Resampling.BILINEAR)
    return channels_first(image)


def open_picture(path: Path) -> Image.Image:
    """The picture as a viewer shows it, with 8 bits a channel."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except UnidentifiedImageError:
        raise UserError(f"{path} is not an image in a format that Pillow reads.") from None
    except DAMAGED as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the image {path}: {cause}.") from error
    if image.mode.startswith("I;16"):  # convert() would clip these at 255
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise UserError(f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16.")
    if image.has_transparency_data:  # the colour under a transparent pixel is arbitrary
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def channels_first(image: Image.Image) -> NDArray[np.uint8]:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
