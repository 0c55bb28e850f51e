"""The record, beside the pictures, of the captions that a person has approved or edited."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from tellapart.core.formats import REVIEW

RECORD = ".tellapart-review.json"

# "edited" is by a replacement in many captions: it is kept too, but nobody has read it.
State = Literal["approved", "edited"]


@dataclass(frozen=True)
class Change:
    image: str
    old: str  # the caption that the person saw
    text: str
    state: State | None


def read_record(paths: Mapping[str, Path]) -> dict[str, dict[str, State]]:
    """Each image's reviewed captions, the latest last, from the records in all folders above it.

    An image may have several, such as a sentence in a table and tags in a sidecar.
    """
    homes = [Path(home).absolute() for home in set(map(os.path.dirname, paths.values()))]
    records = {folder / RECORD for home in homes for folder in (home, *home.parents)}
    found: dict[str, dict[str, State]] = {}
    images = {_key(path): image for image, path in paths.items()}
    for record in sorted(filter(os.path.isfile, records), key=os.path.getmtime):
        for name, states in REVIEW.read(record)["captions"].items():
            if image := images.get(_key(f"{record.parent}/{name}")):
                found.setdefault(image, {}).update(states)
    return found


def write_record(folder: Path, changes: Sequence[Change]) -> dict[str, dict[str, State]]:
    """Returns these images' entries. The file is read first, since another review may have it."""
    record = folder / RECORD
    captions = REVIEW.read(record)["captions"] if record.exists() else {}
    for change in changes:
        states = captions.pop(change.image, {}).items()
        kept = {text: state for text, state in states if text not in (change.old, change.text)}
        if kept := kept | ({change.text: change.state} if change.text and change.state else {}):
            captions[change.image] = kept
    REVIEW.write(record, {"captions": captions}, indent=None)
    return {change.image: captions.get(change.image, {}) for change in changes}


def _key(path: Path | str) -> str:
    """A move to or from a Mac may change how a name's accents are encoded."""
    return normalize("NFC", os.path.abspath(path))  # noqa: PTH100
