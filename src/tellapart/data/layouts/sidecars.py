"""Images with a ``.txt`` of the same name beside them, one caption a line."""

from collections.abc import Sequence
from pathlib import Path

from tellapart.data.files import read_text
from tellapart.data.layouts.entry import Entry, as_caption
from tellapart.data.names import folded, is_image_name, split_named
from tellapart.errors import DataError, name_some

_SUFFIXES = (".txt", ".caption")


def find_sidecars(names: Sequence[str]) -> dict[str, str]:
    """Each image that has a sidecar, and that sidecar: ``a.txt`` or ``a.jpg.txt`` for ``a.jpg``."""
    texts = {folded(name): name for name in names if name.lower().endswith(_SUFFIXES)}
    found = {}
    for image in filter(is_image_name, names) if texts else ():
        name = folded(image)
        options = (base + end for base in (name, name.rpartition(".")[0]) for end in _SUFFIXES)
        if sidecar := next((texts[option] for option in options if option in texts), None):
            found[image] = sidecar
    return found


def read_sidecars(folder: Path, names: Sequence[str]) -> list[Entry]:
    """An entry for every image among ``names``; one without a sidecar has no captions."""
    sidecars = find_sidecars(names)
    owner = {sidecar: image for image, sidecar in sidecars.items()}
    shared = [f"{a} and {owner[text]}" for a, text in sidecars.items() if owner[text] != a]
    if shared:
        raise DataError(
            f"{folder}: two images share one caption file: {name_some(shared)}. "
            "Rename one of each pair."
        )
    entries = []
    for image in filter(is_image_name, names):
        captions: list[str | None] = []
        if image in sidecars:
            lines = read_text(folder / sidecars[image]).split("\n")
            captions = [caption for line in lines if (caption := as_caption(line))] or [""]
        split = next(filter(None, map(split_named, image.split("/")[:-1])), None)
        entries.append(Entry(image, captions, image, split))
    return entries
