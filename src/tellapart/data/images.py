"""Find image files, and open them as a person would see them."""

import io
import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import IO

from PIL import Image, ImageFile, ImageOps, PngImagePlugin, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data.files import existing_path, walk
from tellapart.data.names import IMAGE_SUFFIXES, is_image_name, is_unreadable_kind

MAX_PIXELS, MAX_JPEG_PIXELS = 120_000_000, 250_000_000
MODEL_SIDE = 896  # the most that usual image encoders take

# Pillow picks a decoder by content, and some of its others run outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
_JPEG_START = b"\xff\xd8\xff"
_NEARLY_WHITE = 235
_WARNING_FILTERS = threading.Lock()


class FoundImages(dict[str, Path]):
    skipped: Sequence[Path] = ()  # pictures of a kind that cannot be read


def find_images(paths: Sequence[StrPath]) -> FoundImages:
    """The given files and the images under the given folders, by name.

    A name is relative to the folder given. Where two would be the same, all names start from
    the folder that the images have in common.
    """
    names: dict[Path, str] = {}
    empty, skipped = [], dict[Path, str]()
    for path in map(existing_path, paths):
        files = {path / name: name for name in walk(path)} if path.is_dir() else {path: path.name}
        skipped |= {file: name for file, name in files.items() if is_unreadable_kind(name)}
        found = {
            f: n for f, n in files.items() if is_image_name(n) or (f == path and f not in skipped)
        }
        empty += [] if found or path in skipped else [path]
        for file, name in found.items():
            names.setdefault(Path(os.path.abspath(file)), name)  # noqa: PTH100 (keeps links' names)
    if skipped:
        warn(f"Skipped {name_some(skipped)}: tellapart cannot read that kind. Export as JPEG.")
    if pipes := [file for file in names if not file.is_file() and file.exists()]:
        warn(f"Skipped {name_some(pipes)}: a pipe or a device is no picture.")
        skipped |= {file: names.pop(file) for file in pipes}
    if not names:
        raise DataError(
            f"There are no images in {name_some(paths) or 'an empty list'}. "
            f"Images end in {', '.join(IMAGE_SUFFIXES)}."
        )
    if empty:
        warn(f"There are no images in {name_some(empty)}.")
    if len(set(names.values())) < len(names):
        common = os.path.commonpath(list(names))
        names = {file: file.relative_to(common).as_posix() for file in names}
    images = FoundImages({name: file for file, name in names.items()})
    images.skipped = list(skipped)
    return images


def load_image(path: StrPath, side: int = 0) -> Image.Image:
    """The image in 8-bit RGB, upright, on a ground if transparent; an animation's first frame.

    A JPEG is decoded at a fraction of its size, if that leaves both sides ``side`` long.
    """
    path = existing_path(path)
    if not path.is_file():
        raise DataError(f"{path} is not an image file.")
    try:
        image = _decoded(path, side)
        with suppress(Exception):  # damaged metadata does not spoil the picture
            ImageOps.exif_transpose(image, in_place=True)
        return in_rgb(image)
    except Image.DecompressionBombError:
        limit = f"{MAX_PIXELS // 10**6} megapixels, or {MAX_JPEG_PIXELS // 10**6} as a JPEG"
        raise DataError(f"{path} has more than {limit}, the limit. Scale it down.") from None
    except UnidentifiedImageError:
        if path.suffix.lower() in (".heic", ".heif", ".hif") and "HEIF" not in _formats():
            raise DataError(f"{path} is HEIC, so: pip install 'tellapart[heic]'.") from None
        raise DataError(f"{path} is damaged, or is no image of a kind that is read.") from None
    except PermissionError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # Pillow's decoders raise many kinds on damaged input
        raise DataError(f"{path} is damaged: {error}.") from error


def model_input(path: Path) -> Image.Image:
    """Shared, so not to be changed. The latest are kept, since the next model wants them too."""
    return _reduced(path, existing_path(path).stat().st_ctime_ns)


@lru_cache(maxsize=16)
def _reduced(path: Path, _changed: int) -> Image.Image:
    image = load_image(path, MODEL_SIDE)
    return image.reduce(max(min(image.size) // MODEL_SIDE, 1))


@cache
def _formats() -> tuple[str, ...]:
    with suppress(ImportError):
        import_module("pillow_heif").register_heif_opener()
    Image.init()
    # Editors write megabytes of history into one chunk. The limit on all chunks together stays.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _decoded(path: Path, side: int) -> Image.Image:
    with path.open("rb") as file:
        is_jpeg = file.read(3) == _JPEG_START
        try:
            return _loaded(file, is_jpeg, side)
        except OSError:
            if not is_jpeg:
                raise
            # If only the end marker is missing, what is put before a new one changes no pixel.
            start = path.read_bytes().removesuffix(b"\xff")
            ended = (start + filler * 64 + b"\xff\xd9" for filler in (b"\x00", b"\xaa"))
            one, other = (_loaded(io.BytesIO(content), True, side) for content in ended)
            if one.tobytes() != other.tobytes():
                raise
            return one


def opened(file: IO[bytes]) -> ImageFile.ImageFile:
    """With its metadata read, and not yet its pixels."""
    file.seek(0)
    is_jpeg = file.read(3) == _JPEG_START
    file.seek(0)
    # Pillow warns of sizes and of damaged metadata that are dealt with here.
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        # Image.open has a limit of its own, which a phone's JPEG passes.
        return JpegImageFile(file) if is_jpeg else Image.open(file, "r", _formats())


def _loaded(file: IO[bytes], is_jpeg: bool, side: int) -> Image.Image:
    image = opened(file)
    if image.width * image.height > (MAX_JPEG_PIXELS if is_jpeg else MAX_PIXELS):
        raise Image.DecompressionBombError
    if side:
        image.draft(None, (side, side))
    elif image.width * image.height > MAX_PIXELS:
        image.draft(None, (image.width // 4, image.height // 4))
    image.load()
    return image


def in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    # A white logo would vanish on white. Grey shows its white parts and its black ones.
    shades = image.convert("L").histogram(mask=image.getchannel("A"))
    is_white = sum(shades[_NEARLY_WHITE:]) > sum(shades) / 4
    ground = Image.new("RGBA", image.size, "dimgray" if is_white else "white")
    return Image.alpha_composite(ground, image).convert("RGB")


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
