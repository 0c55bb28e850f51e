"""What a name says: which split it means, whether it is an image's, which COCO id it holds."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

SPLITS = ("train", "val", "test")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif"),
    *(".tif", ".tiff", ".avif", ".heic", ".heif", ".hif", ".ppm", ".pgm"),
)
CLIP_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".wav", ".flac", ".mp3", ".ogg", ".m4a")

_OTHER_KINDS = re.compile(
    r".*\.(dng|raw|cr[23w]|nef|nrw|arw|sr[2fw]|raf|orf|rw[2l]|pef|x3f|3fr|iiq|gpr"
    r"|jxl|jxr|jp2|j2k|ps[db]|xcf|svg|eps|exr|hdr|tga|dds|ico|dcm|qoi|pbm|pnm)",
    re.I,
)
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "dev", "valid", "validation", "eval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COCO_NAME = re.compile(r"coco_(?:[a-z]+20\d\d_)?0*([0-9]+)|(?=[0-9]{12}$)0+([0-9]+)")
_NUMBER = re.compile(r"0*([0-9]+)(?:\.0+)?")
_URL = re.compile(r"(?:[a-z][a-z0-9+]+://|//)[^/?#]*([^?#]*)", re.I)
_NEXT_URL = re.compile(r"[\s,;|]{1,3}https?://", re.I)
_NEXT_FILE = re.compile(f"[,;|](?:{'|'.join(f'(?<=[.]{s[1:]}.)' for s in IMAGE_SUFFIXES)})", re.I)
_PLAIN_FOLDER = re.compile(
    r"(|image|img|photo|pic|picture|jpe?g|data|dataset|file|upload|product)s?"
)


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


def is_picture_or_clip(name: str) -> bool:
    """Also of a kind that cannot be read."""
    return name.lower().endswith(IMAGE_SUFFIXES + CLIP_SUFFIXES) or is_unreadable_kind(name)


def is_unreadable_kind(name: str) -> bool:
    return _OTHER_KINDS.fullmatch(name) is not None


def is_url(name: str) -> bool:
    return _URL.match(name) is not None


def path_in(name: str) -> str:
    """A URL's path, without its query; of several URLs or files in a cell, the first."""
    if url := _URL.match(name):
        return unquote(_NEXT_URL.split(url[1])[0].strip())
    return _NEXT_FILE.split(name)[0]


@lru_cache(maxsize=1024)
def is_plain_folder(name: str) -> bool:
    """Whether a folder's name, like images/ or uploads/, says nothing of what its pictures show."""
    return _PLAIN_FOLDER.fullmatch(name.lower()) is not None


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
