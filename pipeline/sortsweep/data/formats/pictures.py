"""Image files as arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sortsweep.errors import UserError
from sortsweep.settings.values import Settings

_QUARTER_TURNS = (5, 6, 7, 8)  # of EXIF's orientations


@contextmanager
def opened(path: Path, content: IO[bytes] | None = None) -> Iterator[Image.Image]:
    """The image, not yet decoded. If it turns out to be damaged, the error names `path`."""
    try:
        with Image.open(content or path) as image:
            yield image
    except UnidentifiedImageError:
        raise UserError(f"{path} is not an image in a format that Pillow reads.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise UserError(f"Cannot read the image {path}: {cause}.") from error


def natural_shape(path: Path) -> tuple[int, int, int]:
    """The (1 or 3, height, width) of the upright picture."""
    with opened(path) as image:
        width, height = image.size
        if image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            width, height = height, width
        return 1 if Image.getmodebase(image.mode) == "L" else 3, height, width


def chosen_shape(natural: tuple[int, ...], options: Settings) -> tuple[int, ...]:
    """(channels, height, width), as far as the options `color` and `image_size` change it."""
    channels = {"gray": 1, "rgb": 3}.get(options.get("color", ""), natural[0])
    return tuple(map(int, (channels, *options.get("image_size", natural[1:]))))


def read_picture(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The picture as a viewer shows it, stretched to `shape`: (1 or 3, height, width)."""
    with opened(path) as file:
        file.draft(None, (2 * max(shape), 2 * max(shape)))  # a large JPEG decodes at a fraction
        image = ImageOps.exif_transpose(file)
    if image.mode in ("I", "F"):
        raise UserError(f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16.")
    if image.mode.startswith("I;16"):  # convert() would clip these at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.has_transparency_data:  # the colour under a transparent pixel is arbitrary
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return _fitted(image, shape)


def reshaped(pixels: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Channels-first pixels, as `read_picture` would give them from a lossless file."""
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    return _fitted(image, shape)


def channels_first(image: Image.Image) -> NDArray[np.uint8]:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def _fitted(image: Image.Image, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    channels, height, width = shape
    image = image.convert("L" if channels == 1 else "RGB")
    return channels_first(image.resize((width, height), Image.Resampling.BILINEAR))
