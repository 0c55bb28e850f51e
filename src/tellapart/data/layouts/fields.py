"""Which column or key holds what. Case, spaces and punctuation in a name do not count."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

# In each list, an earlier name wins over a later one.
_IMAGE_ID = ("imageid", "cocoid", "imgid", "photoid", "pictureid", "imageids")
_ROW_ID = ("id", "key", "uid", "ids", "name")
_FILE = (
    *("filename", "imagepath", "imgpath", "imagefile", "imagefilename", "imgfile", "filepath"),
    *("imagename", "imgname", "image", "img", "file", "path", "photo", "picture", "images"),
    *("filenames", "name", "imageurl", "url"),
)
_CAPTION = (
    *("caption", "captions", "captionstr", "captiontext", "imagecaption", "raw", "sentence"),
    *("sentences", "comment", "comments", "text", "texts", "description", "descriptions"),
    *("referencestrs", "alttext", "alt", "txt", "cap"),
)
_REFERENCE = (
    *("references", "reference", "refs", "ref", "referencecaption", "referencecaptions"),
    *("groundtruth", "gt", "gts", "gtcaption", "gtcaptions"),
)
_PREDICTION = (
    *("prediction", "predictions", "predictedcaption", "predcaption", "pred", "generatedcaption"),
    *("generatedtext", "generated", "candidate", "hypothesis", "output"),
)
# Beside anything else, a prompt is what the model was asked.
_PROMPT = ("prompt",)
_SPLIT = ("split", "setname", "set", "subset", "partition")


class Fields(NamedTuple):
    image_id: Any  # each is a key of the record, or None
    row_id: Any  # a plain "id", which may number the captions and not the images
    file: Any
    folder: Any
    captions: tuple[Any, ...]
    candidates: tuple[Any, ...]  # the same, unless there are both references and a prediction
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

    # Captions may be a numbered family of columns: caption_1, caption_2...
    families: dict[str, list[Hashable]] = {}
    for key in keys:
        families.setdefault(plain(key).rstrip("0123456789"), []).append(key)

    def family(names: Sequence[str]) -> tuple[Hashable, ...]:
        return next((tuple(families[name]) for name in names if name in families), ())

    return Fields(
        image_id=first(_IMAGE_ID),
        row_id=first(_ROW_ID),
        file=first(_FILE),
        folder=by_name.get("filepath") if "filename" in by_name else None,
        captions=family(_REFERENCE + _CAPTION + _PREDICTION + _PROMPT),
        candidates=family(_PREDICTION + _CAPTION + _REFERENCE + _PROMPT),
        split=first(_SPLIT),
    )
