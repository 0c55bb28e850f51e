"""Find the caption files in a dataset's folder, and read them as one."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from tellapart import progress
from tellapart.data.files import read_text, walk
from tellapart.data.layouts.entry import Entry
from tellapart.data.layouts.flickr import read_split_list
from tellapart.data.layouts.recognise import entries_in_file
from tellapart.data.layouts.sidecars import find_sidecars, read_sidecars
from tellapart.data.names import (
    base_name,
    is_image_name,
    split_mentioned,
    split_named,
    without_split,
)
from tellapart.errors import DataError, name_some

SEARCH_DEPTH = 4
_TEXT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".token")
# The names that datasets give their caption files, the most trusted first.
_KNOWN_NAMES = (
    r"dataset(_(coco|flickr\w+|rsicd))?\.json",
    r".*(?<!lemma)\.token(\.txt)?",
    r"captions?([\W_]+(train|val|valid|validation|dev|test)\d*)?\.\w+",
    r"metadata\.(jsonl|csv)",
)
# Some of these are hundreds of megabytes, so they are not opened to find out.
_NEVER_CAPTIONS = re.compile(
    r"(instances|person_keypoints|stuff|panoptic|image_info)_.*|(readme|licen[cs]e).*|.*\.lemma\..*"
)
_SPLIT_LIST = re.compile(r"(.*[\W_])?\*([\W_]?(images|imgs|list|ids|files|split))?\.txt", re.I)
_MOST_FILES_TRIED = 50

Parts = dict[str, list[Entry]]  # by the file's path within the folder


def entries_in_folder(folder: Path) -> tuple[list[Entry], dict[str, list[str]]]:
    """The folder's captions, and the images that each of its split lists names."""
    names = list(walk(folder, SEARCH_DEPTH))
    sidecars = set(find_sidecars(names).values())
    texts = [n for n in names if n.lower().endswith(_TEXT_SUFFIXES) and n not in sidecars]
    lists = split_lists(folder, texts)
    files = [n for n in texts if n not in lists and not _NEVER_CAPTIONS.fullmatch(base_name(n))]
    for pattern in _KNOWN_NAMES:
        if known := [name for name in files if re.fullmatch(pattern, base_name(name))]:
            known = _one_family(folder, known)
            return _joined(folder, {n: entries_in_file(folder / n) for n in known}, names), lists
    images = sum(map(is_image_name, names))
    if sidecars and (2 * len(sidecars) >= images or not files):
        return read_sidecars(folder, names), lists
    return _joined(folder, _files_with_captions(folder, files, images), names), lists


def split_lists(folder: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """The files among ``names`` that list one split's images, and those images."""
    return {
        name: listed
        for name in names
        if _SPLIT_LIST.fullmatch(without_split(PurePosixPath(name).name))
        and (listed := read_split_list(read_text(folder / name)))
    }


def _files_with_captions(folder: Path, files: Sequence[str], images: int) -> Parts:
    """With no name to go by, open the files and see, from the top of the folder down."""
    parts: Parts = {}
    failures: dict[str, DataError] = {}
    for depth in sorted(set(map(_depth, files))):
        level = [name for name in files if _depth(name) == depth]
        if len(level) > _MOST_FILES_TRIED:
            raise _choose_one(folder, level)
        for name in level:
            try:
                entries = entries_in_file(folder / name)
            except DataError as error:
                failures[name] = error
            else:
                if any(any(entry.captions) for entry in entries):
                    parts[name] = entries
        # Settings and logs can pass for a dict of captions, but they name no image files.
        if named := {n: p for n, p in parts.items() if any(entry.file_name for entry in p)}:
            parts = named
            break
    if not parts:
        reasons = "".join(f"\n  {error}" for error in list(failures.values())[:5])
        raise DataError(
            f"{folder} has {images:,} images and no captions that can be read. Add a captions.csv "
            f"with the columns image and caption, or a .txt beside each image.{reasons}"
        )
    chosen = _one_family(folder, list(parts))
    for name, failure in failures.items():
        if _family(name) == _family(chosen[0]):
            raise failure
    return {name: parts[name] for name in chosen}


def _depth(name: str) -> int:
    return name.count("/")


def _family(name: str) -> str:
    """Files of one family are parts of one dataset: a split each, or a subfolder each."""
    return "metadata" if base_name(name).startswith("metadata.") else without_split(name).lower()


def _one_family(folder: Path, names: Sequence[str]) -> list[str]:
    """The family of the files nearest the top; those further down are copies or outputs."""
    top = min(map(_depth, names))
    families = {_family(name) for name in names if _depth(name) == top}
    members = [name for name in names if _family(name) in families]
    slots = {(path.parent, split_mentioned(path.name)) for path in map(PurePosixPath, members)}
    if len(families) > 1 or len(slots) < len(members):
        raise _choose_one(folder, members)
    return members


def _choose_one(folder: Path, names: Sequence[str]) -> DataError:
    return DataError(
        f"{folder} has several files that may hold its captions: {name_some(names, 12)}. "
        "Give the one you mean in place of the folder."
    )


def _joined(folder: Path, parts: Parts, names: Sequence[str]) -> list[Entry]:
    """Put the parts together, each in the split that its name or its folder mentions."""
    progress.note(f"Reading the captions in {name_some(folder / name for name in parts)}")
    # A test split often comes without its captions.
    parts = {n: p for n, p in parts.items() if any(entry.captions for entry in p)} or parts
    images = set(filter(is_image_name, names))
    folders = sorted({image.rpartition("/")[0] for image in images})
    entries = []
    for name, part in parts.items():
        home, _, file_name = name.rpartition("/")
        split = split_mentioned(file_name) or _split_of_folder(home, among_others=len(parts) > 1)
        homes = [home, *(f for f in folders if split and split in map(split_named, f.split("/")))]
        entries += [_placed(e, split, homes, images) for e in part] if home or split else part
    # Each part may number its images from 0.
    file_of_id = {entry.id: entry.file_name for entry in entries}
    if len(parts) > 1 and any(file_of_id[entry.id] != entry.file_name for entry in entries):
        return [entry._replace(id=entry.file_name or entry.id) for entry in entries]
    return entries


def _split_of_folder(home: str, *, among_others: bool) -> str | None:
    """test/ is a split; my_test_set/ is one only beside the likes of my_train_set/."""
    recognise = split_mentioned if among_others else split_named
    return next(filter(None, map(recognise, reversed(home.split("/")))), None)


def _placed(entry: Entry, split: str | None, homes: Sequence[str], images: set[str]) -> Entry:
    """Name the image from the dataset's folder, since train/0.png is not test/0.png."""
    paths = (f"{home}/{entry.file_name}" for home in homes)
    file_name = next((path for path in paths if path in images), entry.file_name)
    image_id = file_name if file_name and entry.id == entry.file_name else entry.id
    return Entry(image_id, entry.captions, file_name, entry.split or split, entry.as_result)
