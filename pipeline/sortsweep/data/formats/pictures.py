"""Image files as arrays."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from sortsweep.data.source import Source
from sortsweep.errors import UserError

log = logging.getLogger(__name__)

WHITE_16 = 2**16 - 1
# For each of EXIF's orientations. Pillow's exif_transpose also writes the other tags anew,
# and fails on any that a camera gave an unusual type.
_TURNS = {
    "2": Image.Transpose.FLIP_LEFT_RIGHT,
    "3": Image.Transpose.ROTATE_180,
    "4": Image.Transpose.FLIP_TOP_BOTTOM,
    "5": Image.Transpose.TRANSPOSE,
    "6": Image.Transpose.ROTATE_270,
    "7": Image.Transpose.TRANSVERSE,
    "8": Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = ("5", "6", "7", "8")


class PictureInfo(NamedTuple):
    shape: tuple[int, int, int]  # (1 or 3, height, width) of the upright picture
    brightest: int | None  # the largest pixel of a 16-bit grey picture, and None for any other
    has_more_frames: bool
    has_transparency: bool


@contextmanager
def opened(path: Path, content: IO[bytes] | None = None) -> Iterator[Image.Image]:
    """The image, not yet decoded. If it turns out to be damaged, the error names `path`."""
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and garbles a turned one.
        with content or path.open("rb") as file, Image.open(file) as image:
            yield image
    except UnidentifiedImageError:
        raise UserError(f"{path} is not an image in a format that Pillow reads.") from None
    except UserError:
        raise
    except Exception as error:  # a damaged file makes a decoder raise almost anything
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise UserError(f"Cannot read the image {path}: {cause}.") from error


def picture_info(path: Path) -> PictureInfo:
    with opened(path) as image:
        width, height = image.size
        if image.format != "TIFF" and _orientation(image) in _QUARTER_TURNS:  # Pillow turns a TIFF
            width, height = height, width
        return PictureInfo(
            (1 if Image.getmodebase(image.mode) == "L" else 3, height, width),
            int(_deep_pixels(path, image).max()) if _is_deep(image) else None,
            image.format != "MPO" and getattr(image, "is_animated", False),  # MPO: a camera's JPEG
            image.has_transparency_data,
        )


def chosen_shape(natural: tuple[int, ...], source: Source) -> tuple[int, ...]:
    """(channels, height, width), as far as the options `color` and `image_size` change it."""
    channels = {"gray": 1, "rgb": 3}.get(source.option("color", ""), natural[0])
    height, width = map(int, source.option("image_size", natural[1:]))
    source.note(
        f"Each item is a {'grey' if channels == 1 else 'colour'} image, "
        f"{height} pixels high and {width} wide."
    )
    return int(channels), height, width


def read_picture(
    path: Path, shape: tuple[int, ...], white: float | None = None
) -> NDArray[np.uint8]:
    """The picture as a viewer shows it, stretched to `shape`: (1 or 3, height, width).

    Args:
        white: The value of white in a 16-bit grey file, if the data set has settled it.
    """
    with opened(path) as image:
        image.draft(None, (2 * max(shape), 2 * max(shape)))  # a large JPEG decodes at a fraction
        image.load()
        if (turn := _TURNS.get(_orientation(image))) is not None:
            image = image.transpose(turn)
        if _is_deep(image):  # convert() would clip these at 255
            deep = _deep_pixels(path, image)
            if white is None and deep.max() < 2**12:
                message = "%s uses only the range 0 to %d of its 16 bits, so it is nearly black."
                log.warning(message, path, deep.max())
            scaled = deep * (256 / ((white or WHITE_16) + 1))
            image = Image.fromarray(scaled.clip(max=255).astype(np.uint8))
        elif image.has_transparency_data:  # the colour under a transparent pixel is arbitrary
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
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


def _orientation(image: Image.Image) -> str:
    return str(image.getexif().get(ExifTags.Base.Orientation))


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))  # a 16-bit PGM opens as "I"


def _deep_pixels(path: Path, image: Image.Image) -> NDArray[np.int32]:
    pixels = np.asarray(image)
    if image.mode == "F" or pixels.min() < 0 or pixels.max() > WHITE_16:
        raise UserError(
            f"{path} has {'floating-point' if image.mode == 'F' else 'whole-number'} pixels from "
            f"{pixels.min():g} to {pixels.max():g}, so it is not known what is black and what is "
            "white. Save it with 8 or 16 bits and no negative pixels."
        )
    return pixels
