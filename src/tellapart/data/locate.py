"""Find the image file that each of a dataset's examples describes."""

import filecmp
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data.dataset import Dataset, Example
from tellapart.data.files import existing_path, walk
from tellapart.data.folders import SEARCH_DEPTH
from tellapart.data.matching import Picture, candidates, only
from tellapart.data.names import (
    coco_id,
    is_image_name,
    split_mentioned,
    split_named,
)
from tellapart.data.packed import unpacked

# A caption file in such a folder, as in COCO's annotations/, has its images in the folder above.
_CAPTIONS_FOLDER = re.compile(r"(.*[\W_])?(annotation|caption|label|text|metadata)s?", re.I)
# These folders hold namesakes of the pictures, which stand in for none.
_DERIVED = re.compile(r"(^|/)(mask|label|segmentation\w*|depth|thumb|thumbnail)s?/", re.I)


def locate_images(
    dataset: Dataset, folder: StrPath | None = None, *, required: bool = True
) -> Dataset:
    """Fill in each example's ``path``, looking in ``folder`` or else where the dataset lies.

    If images are ``required``, examples without one are named and dropped, and finding none
    is an error. Otherwise such examples stay, without a path.
    """
    root, examples = dataset.folder, dataset.examples
    if folder is not None:
        root = existing_path(folder).absolute()
        examples = tuple(replace(example, path=None) for example in examples)
    else:
        examples = tuple(map(unpacked, examples))
    if root is not None:
        examples = _located(examples, root, required)
        found_none = not any(example.path for example in examples)
        if found_none and folder is None and _CAPTIONS_FOLDER.fullmatch(root.name):
            root = root.parent
            examples = _located(examples, root, required)
    if not required:
        return replace(dataset, examples=examples)
    found = tuple(example for example in examples if example.path)
    missing = [_name(example) for example in examples if not example.path]
    if not found:
        raise DataError(
            f"None of the images of {dataset.source} was found{f' in {root}' if root else ''}: "
            f"{name_some(missing, 3)}. Put them beside the captions, or pass --images."
        )
    if missing:
        warn(
            f"{dataset.source}: skipped the captions of {len(missing):,} of {len(examples):,} "
            f"images, which were not found: {name_some(missing)}."
        )
    owner = {example.path: example.id for example in found}
    if shared := [f"{e.id} and {owner[e.path]}" for e in found if owner[e.path] != e.id]:
        warn(
            f"{dataset.source}: these are one image file under two names, so it may be both "
            f"trained and tested on: {name_some(shared)}. Give each image one name."
        )
    return replace(dataset, examples=found)


def _name(example: Example) -> str:
    return example.file_name or example.id


def _located(examples: Sequence[Example], root: Path, required: bool) -> tuple[Example, ...]:
    named = [example.path or root / _name(example) for example in examples]
    paths = [path if os.path.isfile(path) else None for path in named]  # noqa: PTH113 (long names)
    if None in paths:
        files = [f for f in walk(root, SEARCH_DEPTH) if is_image_name(f) and not _DERIVED.search(f)]
        # A picture's split is no part of its name.
        pictures = (Picture.on_disk(f, _past_split(f), f"{root}/{f}") for f in files)
        found, splits = candidates(map(_name, examples), pictures), set(map(_split_of, files))
        for row in (row for row, path in enumerate(paths) if not path):
            example = examples[row]
            options = found.get(_name(example), [])
            if example.split in splits - {None}:  # train/0.png is not val/0.png
                own = [file for file in options if _split_of(file) == example.split]
                is_coco = coco_id(_name(example))  # each release splits anew
                options = own or [file for file in options if is_coco or not _split_of(file)]
            paths[row] = _one_file(_name(example), options, root, required)
    return tuple(replace(e, path=p) for e, p in zip(examples, paths, strict=True))


def _split_of(file: str) -> str | None:
    return next(filter(None, map(split_mentioned, file.split("/")[-2::-1])), None)


def _past_split(file: str) -> str:
    return "/".join(part for part in file.split("/") if not split_named(part))


def _one_file(name: str, options: Sequence[str], root: Path, required: bool) -> Path | None:
    files = [root / option for option in options if (root / option).is_file()]
    # Archives often hold their images twice over, and then either copy will do.
    if all(filecmp.cmp(files[0], other, False) for other in files[1:]):
        return next(iter(files), None)
    return root / only(name, options) if required else None
