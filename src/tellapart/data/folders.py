"""Find the captions in a dataset's folder, and read them as one file's."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath

from tellapart.core.errors import DataError, name_some
from tellapart.data.entries import Entry, Origin, as_caption
from tellapart.data.files import read_text, walk
from tellapart.data.layouts import DATASET_SUFFIXES
from tellapart.data.names import (
    base_name,
    folded,
    is_image_name,
    split_mentioned,
    split_named,
    without_split,
)

SEARCH_DEPTH = 4
# The names that datasets give their caption files, the most trusted first.
KNOWN_NAMES = (
    r"dataset(_(coco|flickr\w+|rsicd))?\.json",
    r".*\.token(\.txt)?",
    r"captions?([\W_]+(train|val|valid|validation|dev|test)\d*)?\.\w+",
    r"metadata\.(jsonl|csv|parquet)",
)
# Some of these are hundreds of megabytes, so they are not opened to find out.
_NEVER_CAPTIONS = re.compile(
    r"(instances|person_keypoints|stuff|panoptic|image_info)_.*|(readme|licen[cs]e).*|.*\.lemma\..*"
    r"|\d+_stats\.json"
)
_SPLIT_LIST = re.compile(r"(.*[\W_])?\*([\W_]?(images|imgs|list|ids|files|split))?\.txt", re.I)
_LAST_TRIED = {".tar": 1, ".parquet": 2, ".xlsx": 3}
_MOST_FAMILIES_TRIED = 50

Read = Callable[[Path], list[Entry]]
Parts = dict[str, list[Entry]]  # by the file's path within the folder
Lists = dict[str, list[str]]  # the images that each file such as train.txt names


def read_folder(folder: Path, read: Read, encoding: str | None) -> tuple[list[Entry], Lists]:
    names = list(walk(folder, SEARCH_DEPTH))
    images = list(filter(is_image_name, names))
    sidecars = find_sidecars(images, names)
    others = sorted(set(names) - set(sidecars.values()))
    lists = split_lists(folder, others, encoding)
    files = [n for n in others if n.lower().endswith(DATASET_SUFFIXES) and n not in lists]
    files = [name for name in files if not _NEVER_CAPTIONS.fullmatch(base_name(name))]
    for pattern in KNOWN_NAMES:
        if known := [name for name in files if re.fullmatch(pattern, base_name(name))]:
            return _joined({n: read(folder / n) for n in _one_family(folder, known)}, images), lists
    if sidecars and (2 * len(sidecars) >= len(images) or not files):
        return _read_sidecars(folder, images, sidecars, encoding), lists
    return _joined(_files_with_captions(folder, files, read), images), lists


def split_lists(folder: Path, names: Sequence[str], encoding: str | None) -> Lists:
    lists = {}
    for name in (n for n in names if _SPLIT_LIST.fullmatch(without_split(n.rpartition("/")[2]))):
        lines = list(filter(None, map(str.strip, read_text(folder / name, encoding).split("\n"))))
        if 2 * sum(is_image_name(n) or not re.search(r"[\s,;|]", n) for n in lines) > len(lines):
            lists[name] = lines
    return lists


def find_sidecars(images: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each image that has a sidecar, and that sidecar: ``a.jpg.txt`` or ``a.txt`` for ``a.jpg``."""
    texts = {folded(name): name for name in names if name.lower().endswith((".txt", ".caption"))}
    return {
        image: texts[base + ending]
        for image in images
        for base in (folded(image).rpartition(".")[0], folded(image))
        for ending in (".caption", ".txt")  # the last that is there wins
        if base + ending in texts
    }


def _read_sidecars(
    folder: Path, images: Sequence[str], sidecars: dict[str, str], encoding: str | None
) -> list[Entry]:
    owner = {sidecar: image for image, sidecar in sidecars.items()}
    if shared := [f"{a} and {owner[text]}" for a, text in sidecars.items() if owner[text] != a]:
        raise DataError(
            f"{folder}: images share one caption file: {name_some(shared)}. Rename one."
        )
    entries, origin = [], Origin(folder, "file names", ("sidecars",))
    for image in images:
        text = read_text(folder / sidecars[image], encoding) if image in sidecars else None
        lines = [] if text is None else [c for c in map(as_caption, text.split("\n")) if c] or [""]
        split = next(filter(None, map(split_named, image.split("/")[:-1])), None)
        entries.append(Entry(image, [*lines], image, split, None, origin))
    return entries


def _files_with_captions(folder: Path, files: Sequence[str], read: Read) -> Parts:
    """With no name to go by, open the files and see, from the top of the folder down."""
    parts: Parts = {}
    failures: dict[str, DataError] = {}
    for _, group in groupby(sorted(files, key=_turn), _turn):
        if len(set(map(_family, level := list(group)))) > _MOST_FAMILIES_TRIED:
            raise _choose_one(folder, level)
        for name in level:
            try:
                part = read(folder / name)
                if any(any(entry.captions) and not entry.is_line for entry in part):
                    parts[name] = part
            except DataError as error:
                failures[name] = error
        # Settings and logs can pass for a dict of captions, but they name no image files.
        if named := {n: p for n, p in parts.items() if any(e.file_name or e.packed for e in p)}:
            parts = named
            break
    if not parts:
        reasons = "".join(f"\n  {error}" for error in list(failures.values())[:5])
        raise DataError(
            f"{folder} has no captions that can be read. Add a captions.csv with the columns "
            f"image and caption, or a .txt beside each image.{reasons}"
        )
    chosen = _one_family(folder, list(parts))
    for name in (name for name in failures if _family(name) == _family(chosen[0])):
        raise failures[name]
    return {name: parts[name] for name in chosen}


def _turn(name: str) -> tuple[int, int]:
    return _LAST_TRIED.get(PurePosixPath(name).suffix.lower(), 0), name.count("/")


def _family(name: str) -> str:
    """Files of one family are parts of one dataset: a split, a subfolder or a shard each."""
    if name.lower().endswith((".parquet", ".tar")):
        name = re.sub(r"\d{3,}|-[0-9a-f]{16}", "", name)
    return "metadata" if base_name(name).startswith("metadata.") else without_split(name).lower()


def _one_family(folder: Path, names: Sequence[str]) -> list[str]:
    """The family of the files nearest the top; those further down are copies or outputs."""
    top = min(name.count("/") for name in names)
    families = {_family(name) for name in names if name.count("/") == top}
    members = [name for name in names if _family(name) in families]
    slots = {(path.parent, split_mentioned(path.name)) for path in map(PurePosixPath, members)}
    if len(families) > 1 or (len(slots) < len(members) and not _turn(members[0])[0]):
        raise _choose_one(folder, members)
    return members


def _choose_one(folder: Path, names: Sequence[str]) -> DataError:
    listed = name_some(names, 12)
    return DataError(f"{folder} has several files that may hold captions: {listed}. Give one.")


def _joined(parts: Parts, images: Sequence[str]) -> list[Entry]:
    """Put the parts together, each in the split that its name or its folder mentions."""
    # A test split often comes without its captions.
    parts = {n: p for n, p in parts.items() if any(entry.captions for entry in p)} or parts
    present, folders = set(images), sorted({image.rpartition("/")[0] for image in images})
    # test/ is a split; my_test_set/ is one only beside the likes of my_train_set/.
    split_of = split_mentioned if len(parts) > 1 else split_named
    for name, part in parts.items():
        home, _, file = name.rpartition("/")
        named = [split_mentioned(file), *map(split_of, reversed(home.split("/")))]
        split = next(filter(None, named), None)
        homes = [home, *(f for f in folders if split and split in map(split_named, f.split("/")))]
        for entry in part:  # named from the dataset's folder, since train/0.png is not test/0.png
            entry.split = entry.split or split
            if path := next((p for h in homes if (p := f"{h}/{entry.file_name}") in present), None):
                entry.id, entry.file_name = path if entry.id == entry.file_name else entry.id, path
    entries = [entry for part in parts.values() for entry in part]
    file_of_id = {entry.id: entry.file_name for entry in entries}
    if len(parts) > 1 and any(file_of_id[entry.id] != entry.file_name for entry in entries):
        for entry in entries:  # each part numbers its images from 0
            entry.id = entry.file_name or entry.id
    return entries
