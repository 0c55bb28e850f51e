"""What a name says: which split it means, whether it is an image's, which COCO id it holds."""

import re
import unicodedata
from functools import lru_cache

SPLITS = ("train", "val", "test")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif"),
    *(".tif", ".tiff", ".avif", ".heic", ".heif", ".hif", ".ppm", ".pgm"),
)
CLIP_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".wav", ".flac", ".mp3", ".ogg", ".m4a")

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "dev", "valid", "validation", "eval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COCO_NAME = re.compile(r"coco_(?:[a-z]+20\d\d_)?0*([0-9]+)|(?=[0-9]{12}$)0+([0-9]+)")
_NUMBER = re.compile(r"0*([0-9]+)(?:\.0+)?")


@lru_cache(maxsize=256)
def split_named(name: str) -> str | None:
    """The split that a label means: ``Validation`` and ``val2017`` are both val."""
    return _SPLIT_WORDS.get(name.strip().lower().rstrip("0123456789_-. "))


def split_mentioned(name: str) -> str | None:
    """The one split that a file's or a folder's name mentions, as ``Flickr_8k.devImages`` does."""
    found = {_SPLIT_WORDS.get(word.lower()) for word in _WORD.findall(name)} - {None}
    return found.pop() if len(found) == 1 else None


def without_split(name: str) -> str:
    """What ``captions_train2017.json`` and ``captions_val2017.json`` have in common."""
    return _WORD.sub(lambda word: "*" if word[0].lower() in _SPLIT_WORDS else word[0], name)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def folded(name: str) -> str:
    """A path without the differences that Windows and macOS introduce."""
    return unicodedata.normalize("NFC", name).lower().replace("\\", "/").removeprefix("./")


def base_name(name: str) -> str:
    return folded(name).rpartition("/")[2]


def folder_name(name: str) -> str:
    """The folder that a file lies directly in, or nothing."""
    return folded(name).rpartition("/")[0].rpartition("/")[2]


def in_different_splits(name: str, other: str) -> bool:
    """train/0.png is never test/0.png."""
    splits = {split_named(folder_name(name)), split_named(folder_name(other))}
    return len(splits) == 2 and None not in splits


def stem(name: str) -> str:
    base = base_name(name)
    return base.rpartition(".")[0] if base.endswith(IMAGE_SUFFIXES + CLIP_SUFFIXES) else base


def coco_id(name: str) -> str | None:
    """42 for ``COCO_val2014_000000000042.jpg``, ``000000000042.jpg`` and ``coco_42``."""
    match = _COCO_NAME.fullmatch(stem(name))
    return (match[1] or match[2]) if match else None


def number_in(name: str) -> str | None:
    """42 for ``42``, ``042``, ``42.0``, ``42.jpg`` and COCO's names for image 42."""
    match = _NUMBER.fullmatch(stem(name))
    return match[1] if match else coco_id(name)


def is_another_file(name: str, file: str, folders: set[str]) -> bool:
    """cats/1.jpg is not dogs/1.jpg, and 7.jpg is not the image with id 7 whose file is 8.jpg."""
    if not (is_image_name(name) and is_image_name(file)):
        return False
    if stem(name) != stem(file):
        return number_in(name) != number_in(file)
    elsewhere = folder_name(name) in folders and folder_name(name) not in ("", folder_name(file))
    return elsewhere or in_different_splits(name, file)
