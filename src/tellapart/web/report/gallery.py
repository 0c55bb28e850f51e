"""What the gallery holds: the look-alike sets in an impartial order, as many as fit."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from tellapart.core import progress
from tellapart.core.errors import name_some, warn
from tellapart.web.report.thumbnails import size_that_fits, thumbnail

MOST_LOOK_ALIKES = 5
MOST_BYTES = 24_000_000  # leaves a megabyte for the rest of a 25 MB page
_BYTES_A_SET = 64


@dataclass(frozen=True)
class Entry:
    """One image. Each system has a caption, its CIDErBtw and merit, and its invented words."""

    name: str
    path: Path | None
    look_alikes: Sequence[str]
    captions: Sequence[str | None]
    between: Sequence[float | None] = ()
    references: Sequence[str] = ()
    merits: Sequence[float | None] = ()
    invented: Sequence[Sequence[tuple[int, int]]] = ()  # where each starts and ends
    note: str = ""
    confidence: float | None = None


@dataclass(frozen=True)
class Gallery:
    images: list[dict[str, Any]]
    sets: list[list[int]]  # positions in ``images``: a target, then its look-alikes
    total: int  # how many sets there were to show

    @property
    def missing(self) -> str:
        """What the command and the page both say of images without a picture."""
        names = [image["name"] for image in self.images if not image["picture"]]
        if not names:
            return ""
        return (
            f"{len(names):,} of the gallery's {len(self.images):,} pictures are missing, because "
            f"their files were not found or could not be read: {name_some(names, 3)}. Only their "
            "text is shown. If they are in another folder, give it with --images."
        )


def build_gallery(
    entries: Mapping[str, Entry], targets: Sequence[str], *, sample: int | None = None
) -> Gallery:
    """Take the sets of ``targets`` in shuffled order, until ``sample`` or the limit of size."""
    room = MOST_BYTES
    sets = [
        [target, *entries[target].look_alikes[:MOST_LOOK_ALIKES]]
        for target in sorted(targets, key=_shuffled)[:sample]
    ]
    texts = {image: _text_of(entries[image]) for image in dict.fromkeys(chain(*sets))}
    paths = [path for image in texts if (path := entries[image].path)]
    text_bytes = len(to_script_json(list(texts.values()))) + _BYTES_A_SET * len(sets)
    size = size_that_fits(paths, room - text_bytes)

    gallery = Gallery([], [], len(targets))
    position: dict[str, int] = {}
    with progress.task("Drawing the gallery", len(sets)) as advance:
        for members in sets:
            new = {
                image: texts[image] | {"picture": thumbnail(entries[image].path, size)}
                for image in members
                if image not in position
            }
            room -= len(to_script_json(list(new.values()))) + _BYTES_A_SET
            if room < 0:
                break
            for image, record in new.items():
                position[image] = len(gallery.images)
                gallery.images.append(record)
            gallery.sets.append([position[image] for image in members])
            advance(1)
    if any(entry.path for entry in entries.values()) and gallery.missing:
        warn(gallery.missing)
    elif gallery.missing:  # text alone is a usual way to use a report
        progress.note(gallery.missing)
    return gallery


def to_script_json(content: object) -> str:
    """ASCII JSON without ``<``, so that no caption can end the script element that holds it."""
    return htmlsafe_json_dumps(content, json.dumps, separators=(",", ":"), allow_nan=False)


def _shuffled(image: str) -> bytes:
    """An order that depends on the ids alone: no caption or score can move a set to the top."""
    return hashlib.sha256(image.encode(errors="surrogatepass")).digest()


def _text_of(entry: Entry) -> dict[str, Any]:
    return {key: part for key, part in vars(entry).items() if key not in ("path", "look_alikes")}
