"""Small copies of the images, as text that a page can hold."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from tellapart.core.errors import DataError
from tellapart.data.images import load_image

# A size is the side of a square of the same area, so that any shape costs about the same.
SIZES = (384, 320, 256, 224, 192, 160, 128, 112)
QUALITY, QUALITY_AT_FULL_SIZE = 60, 85
_IMAGES_TO_TRY = 32
_SAFETY = 1.08  # the images tried may be plainer than the rest


def thumbnail(path: Path | None, size: int) -> str | None:
    """The image as base64 WebP, without its metadata; None if it cannot be read."""
    image = _load(path)
    return None if image is None else _encode(image, size)


def size_that_fits(paths: Sequence[Path], room: int) -> int:
    """The largest size at which ``paths``, given in random order, should fit in ``room`` bytes."""
    if len(paths) <= _IMAGES_TO_TRY:
        return SIZES[0]
    loaded = (_load(path) for path in paths[:_IMAGES_TO_TRY])
    trial = [_shrink(image, SIZES[0]) for image in loaded if image is not None]
    for size in SIZES:
        cost = sum(len(_encode(image, size)) for image in trial) / max(len(trial), 1)
        if cost * len(paths) * _SAFETY <= room:
            return size
    return SIZES[-1]


def _load(path: Path | None) -> Image.Image | None:
    try:
        return load_image(path) if path else None
    except DataError:
        return None


def _shrink(image: Image.Image, size: int) -> Image.Image:
    scale = min(1, size / math.sqrt(image.width * image.height), 2 * size / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)


def _encode(image: Image.Image, size: int) -> str:
    encoded = io.BytesIO()
    quality = QUALITY_AT_FULL_SIZE if size == SIZES[0] else QUALITY
    _shrink(image, size).save(encoded, "WEBP", quality=quality)
    return base64.b64encode(encoded.getvalue()).decode("ascii")
