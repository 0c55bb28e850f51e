"""Find image files, and open them as a person would see them."""

import contextlib
import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from tellapart.data.files import existing_path, walk
from tellapart.data.names import IMAGE_SUFFIXES, is_image_name
from tellapart.errors import DataError, name_some, warn
from tellapart.storage import StrPath

MAX_PIXELS = 120_000_000

# Pillow picks a decoder by content, and some of its others run outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
_WARNING_FILTERS = threading.Lock()


class FoundImages(dict[str, Path]):
    skipped: Sequence[Path] = ()  # pictures of a kind that cannot be read


def find_images(paths: Sequence[StrPath]) -> FoundImages:
    """The given files and the images under the given folders, by name.

    A name is relative to the folder given. Where two would be the same, all names start from
    the folder that the images have in common.
    """
    names: dict[Path, str] = {}
    empty = []
    for path in map(existing_path, paths):
        if path.is_dir():
            found = {path / name: name for name in walk(path) if is_image_name(name)}
        else:
            found = {path: path.name}
        if not found:
            empty.append(path)
        for file, name in found.items():
            names.setdefault(Path(os.path.abspath(file)), name)  # noqa: PTH100 (keeps links' names)
    if not names:
        raise DataError(
            f"There are no images in {name_some(empty) or 'an empty list'}. "
            f"Images end in {', '.join(IMAGE_SUFFIXES)}."
        )
    if empty:
        warn(f"There are no images in {name_some(empty)}.")
    if len(set(names.values())) < len(names):
        common = os.path.commonpath(list(names))
        names = {file: file.relative_to(common).as_posix() for file in names}
    return FoundImages({name: file for file, name in names.items()})


def load_image(path: StrPath) -> Image.Image:
    """The image in 8-bit RGB, upright, with transparency on white; an animation's first frame."""
    path = existing_path(path)
    if not path.is_file():
        raise DataError(f"{path} is not an image file.")
    try:
        with _opened(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            with suppress(Exception):  # damaged metadata does not spoil the picture
                ImageOps.exif_transpose(image, in_place=True)
            return in_rgb(image)
    except Image.DecompressionBombError:
        raise DataError(
            f"{path} has more than {MAX_PIXELS // 10**6} megapixels, the limit. Scale it down."
        ) from None
    except UnidentifiedImageError:
        if path.suffix.lower() in (".heic", ".heif") and "HEIF" not in _formats():
            raise DataError(
                f"{path} is HEIC, which needs an extra (pip install 'tellapart[heic]')."
            ) from None
        raise DataError(f"{path} is damaged, or is not an image.") from None
    except PermissionError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # Pillow's decoders raise many kinds on damaged input
        raise DataError(f"{path} is damaged: {error}.") from error


@cache
def _formats() -> tuple[str, ...]:
    with contextlib.suppress(ImportError):
        import_module("pillow_heif").register_heif_opener()
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _opened(path: Path) -> Image.Image:
    # Pillow warns of sizes and of damaged metadata that are dealt with here.
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        return Image.open(path, formats=_formats())


def in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit photograph white."""
    values = (image if image.mode == "F" else image.convert("I")).convert("F")
    brightest = values.getextrema()[1]
    assert isinstance(brightest, float)
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:  # these modes do not say what their range is
        white = next((top for top in (1.0, 255.0, 65535.0) if brightest <= top), brightest)
    return values.point(lambda value: value * (255 / white) + 0.5).convert("L")
