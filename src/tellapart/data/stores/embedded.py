"""The caption inside a picture's file: in XMP, IPTC or EXIF."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, IptcImagePlugin

from tellapart.core.charsets import decoded
from tellapart.data.images import opened
from tellapart.data.stores.base import one_line
from tellapart.data.stores.xmp_packet import ALT_TEXT, DESCRIPTION, Packet

_IPTC_CAPTION = (2, 120)
# What cameras and editors leave where a caption belongs: makers, modes and stock words.
_FILLER = re.compile(
    r"(?>(?:(?:digital|still|camera|dsc|picture|image|photo|default|untitled|screenshot|exif|jpe?g"
    r"|olympus|sony|samsung|kodak|konica|minolta|sanyo|dav|cof|sdr|mde|r?hdr|created with gimp"
    r"|dcim\S*+|(?:img|dsc[fn]?|dji)[_-]?\d++|\S+\.jpe?g)(?![^\W_])|[ -/:-@_])*)",
    re.I,
)


def is_filler(text: str, camera: Iterable[str] = ()) -> bool:
    for word in " ".join(camera).split():
        text = re.sub(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", "", text)
    return len(text) < 100 and _FILLER.fullmatch(text.strip()) is not None


def caption_inside(path: Path, encoding: str | None) -> str:
    """Nothing, if it has none. A damaged picture is named later, when its pixels are read."""
    found: list[object] = []
    camera: list[str] = []
    with suppress(Exception), path.open("rb") as file:  # Pillow raises many kinds on damage
        image = opened(file)
        with suppress(Exception):
            packet = Packet(image.info["xmp"].rstrip(b"\0"))
            found += [packet.text(DESCRIPTION), packet.text(ALT_TEXT)]
        with suppress(Exception):
            found.append((IptcImagePlugin.getiptcinfo(image) or {})[_IPTC_CAPTION])
        exif = Image.Image.getexif(image)  # PNG's own would decode the pixels
        camera = [
            str(exif.get(tag, "")).strip("\0") for tag in (ExifTags.Base.Make, ExifTags.Base.Model)
        ]
        found.append(exif.get(ExifTags.Base.ImageDescription, "").encode("latin-1"))
    for value in filter(None, found):
        if isinstance(value, bytes):
            value = decoded(value.partition(b"\0")[0], f"The caption inside {path}", encoding)
        if isinstance(value, str) and not is_filler(value, camera):
            return one_line(value)
    return ""
