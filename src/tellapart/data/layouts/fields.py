"""Which column or key holds what. Case, spaces and punctuation in a name do not count."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

# In each list, an earlier name wins over a later one.
_IMAGE_ID = ("imageid", "cocoid", "imgid", "photoid", "pictureid", "imageids")
_ROW_ID = ("id", "key", "uid", "ids")
_FILE = (
    *("filename", "imagepath", "imgpath", "imagefile", "imagefilename", "imgfile", "filepath"),
    *("imagename", "imgname", "image", "img", "file", "path", "photo", "picture", "images"),
    *("filenames", "name", "imageurl", "url"),
)
_CAPTION = (
    *("caption", "captions", "captionstr", "captiontext", "imagecaption", "raw", "sentence"),
    *("sentences", "comment", "comments", "reference", "references", "referencestrs", "ref"),
    *("refs", "prediction", "predictedcaption", "generatedcaption", "generatedtext", "candidate"),
    *("hypothesis", "pred", "text", "texts", "description", "descriptions", "alttext", "alt"),
    *("prompt", "txt", "cap"),
)
_SPLIT = ("split", "setname", "set", "subset", "partition")


class Fields(NamedTuple):
    image_id: Any  # each is a key of the record, or None
    row_id: Any  # a plain "id", which may number the captions and not the images
    file: Any
    folder: Any
    captions: tuple[Any, ...]
    split: Any

    @property
    def names_image(self) -> bool:
        return any(key is not None for key in (self.image_id, self.row_id, self.file))

    @property
    def complete(self) -> bool:
        return self.names_image and bool(self.captions)


def plain(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).lower())


@lru_cache(maxsize=256)
def fields_of(keys: tuple[Hashable, ...]) -> Fields:
    by_name = {plain(key): key for key in reversed(keys)}

    def first(names: Sequence[str]) -> Hashable | None:
        return next((by_name[name] for name in names if name in by_name), None)

    folder = by_name.get("filepath") if "filename" in by_name else None
    return Fields(
        first(_IMAGE_ID), first(_ROW_ID), first(_FILE), folder, caption_fields(keys), first(_SPLIT)
    )


@lru_cache(maxsize=256)
def caption_fields(keys: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The caption's key, or a numbered family of them: ``caption_1``, ``caption_2``..."""
    families: dict[str, list[Hashable]] = {}
    for key in keys:
        families.setdefault(plain(key).rstrip("0123456789"), []).append(key)
    return next((tuple(families[name]) for name in _CAPTION if name in families), ())
