"""What every place that holds captions can do."""

import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Protocol

from tellapart.core.errors import name_some, warn
from tellapart.data.names import folded


class CaptionStore(Protocol):
    """It remembers no caption: each call goes to the disk, so another program's edit is seen."""

    def read(self, images: Iterable[str] | None = None) -> dict[str, str]:
        """The captions of these images, or of all, each on one line. Empty ones are left out."""

    def write(self, captions: Mapping[str, str], *, replace: bool) -> int:
        """Returns how many it wrote. Without ``replace``, a caption that is there stays.

        With it, an empty caption takes one away. A file keeps its rights and its encoding.
        """


def first_captions(places: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Each image's caption in the first place that has one."""
    found: dict[str, str] = {}
    pairs = (pair for captions in places for pair in captions.items())
    if differing := {image: None for image, text in pairs if found.setdefault(image, text) != text}:
        warn(
            f"These images have different captions in two places: {name_some(differing)}. Each "
            "stays, and a table's counts before a text sidecar's, and that before XMP's. "
            "To replace the sidecars' from a table, pass --from and --overwrite-sidecars."
        )
    return found


def one_line(text: str) -> str:
    return " ".join(text.split())


def cut_to(text: str, most: int) -> str:
    """Within so many characters: its first sentences, or else its first words."""
    if len(text) <= most:
        return text
    sentences = text[: most + 1].rpartition(". ")[0]
    if len(sentences) >= most // 2:
        return f"{sentences}."
    return f"{text[:most].rsplit(' ', 1)[0][: most - 1].rstrip(',;:')}…"


def listings(images: Mapping[str, Path]) -> dict[str, Mapping[str, str]]:
    """For each image, the files of its folder by their folded names."""

    @cache
    def listing(folder: str) -> Mapping[str, str]:
        return {folded(name): name for name in sorted(os.listdir(folder or "."))}  # noqa: PTH208

    return {image: listing(os.path.dirname(path)) for image, path in images.items()}  # noqa: PTH120
