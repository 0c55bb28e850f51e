"""Find the image file that each of a dataset's examples describes."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellapart.data.dataset import Dataset, Example
from tellapart.data.files import existing_path, walk
from tellapart.data.folders import SEARCH_DEPTH
from tellapart.data.names import (
    base_name,
    folded,
    in_different_splits,
    is_image_name,
    number_in,
    split_mentioned,
    stem,
)
from tellapart.data.packed import unpacked
from tellapart.errors import DataError, name_some, warn
from tellapart.storage import StrPath

# A caption file in such a folder, as in COCO's annotations/, has its images in the folder above.
_CAPTIONS_FOLDER = re.compile(r"(.*[\W_])?(annotation|caption|label|text|metadata)s?", re.I)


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
    unsure: list[str] = []
    if root is not None:
        examples, unsure = _located(examples, root)
        found_none = not any(example.path for example in examples)
        if found_none and folder is None and _CAPTIONS_FOLDER.fullmatch(root.name):
            root = root.parent
            examples, unsure = _located(examples, root)
    if not required:
        return replace(dataset, examples=examples)
    found = tuple(example for example in examples if example.path)
    missing = [_name(example) for example in examples if not example.path]
    doubt = (
        f" Several different files could be {name_some(unsure)}: give their folder too."
        if unsure
        else ""
    )
    if not found:
        raise DataError(
            f"None of the images of {dataset.source} was found{f' in {root}' if root else ''}: "
            f"{name_some(missing, 3)}. Put them beside the captions, or pass --images.{doubt}"
        )
    if missing:
        warn(
            f"{dataset.source}: skipped the captions of {len(missing):,} of {len(examples):,} "
            f"images, which were not found: {name_some(missing)}.{doubt}"
        )
    _warn_of_shared_files(found, dataset.source)
    return replace(dataset, examples=found)


def _warn_of_shared_files(examples: Sequence[Example], source: str) -> None:
    owner = {example.path: example.id for example in examples}
    if shared := [f"{e.id} and {owner[e.path]}" for e in examples if owner[e.path] != e.id]:
        warn(
            f"{source}: these are one image file under two names, so it may be both trained and "
            f"tested on: {name_some(shared)}. Give each image one name."
        )


def _name(example: Example) -> str:
    return example.file_name or example.id


def _located(examples: Sequence[Example], root: Path) -> tuple[tuple[Example, ...], list[str]]:
    """The examples with their paths, and the names that several different files answer to."""
    paths = [example.path or _file_at(root / _name(example)) for example in examples]
    unsure = []
    if None in paths:
        index = _ImageIndex(root, list(map(_name, examples)))
        for row, example in enumerate(examples):
            if paths[row] is None:
                options = index.best_for(example)
                # Archives often hold their images twice over, and then either copy will do.
                if len(options) == 1 or len({_size(option) for option in options}) == 1:
                    paths[row] = options[0]
                elif options:
                    unsure.append(_name(example))
    return tuple(replace(e, path=p) for e, p in zip(examples, paths, strict=True)), unsure


def _file_at(path: Path) -> Path | None:
    return path if os.path.isfile(path) else None  # noqa: PTH113 (Path's raises on a long name)


def _size(path: Path) -> int | None:
    return path.stat().st_size if _file_at(path) else None


class _ImageIndex:
    """The images under a folder, by each way in which a caption file may name them."""

    def __init__(self, root: Path, wanted: Sequence[str]) -> None:
        self.root = root
        self.namesakes = Counter(map(base_name, wanted))
        self.by_name: dict[str, list[str]] = defaultdict(list)
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        self.by_number: dict[str | None, list[str]] = defaultdict(list)
        for image in filter(is_image_name, walk(root, SEARCH_DEPTH)):
            self.by_name[base_name(image)].append(image)
            if base_name(image) in self.namesakes:  # an example names it, so it is no other's
                continue
            self.by_stem[stem(image)].append(image)
            if number := number_in(image):
                self.by_number[number].append(image)

    def best_for(self, example: Example) -> list[Path]:
        """The files that fit the example best: one, unless its name is ambiguous."""
        name = _name(example)
        alone = self.namesakes[base_name(name)] == 1
        options = (
            [o for o in self.by_name.get(base_name(name), []) if not in_different_splits(o, name)]
            or self.by_stem.get(stem(name))
            or self.by_number.get(number_in(name), [])
        )
        if not (alone and len(options) == 1):
            fits = {option: _fit(example, option) for option in options}
            best = max(fits.values(), default=None)
            # A missing cats/1.jpg must not be taken for the dogs/1.jpg of another example.
            options = [o for o, fit in fits.items() if fit == best and (alone or any(fit))]
        return [self.root / option for option in options]


def _fit(example: Example, image: str) -> tuple[int, bool]:
    """How many of the nearest folders agree, and whether the image lies in the example's split."""
    wanted, actual = folded(_name(example)).split("/")[-2::-1], folded(image).split("/")[-2::-1]
    agreeing = 0
    while agreeing < min(len(wanted), len(actual)) and wanted[agreeing] == actual[agreeing]:
        agreeing += 1
    in_split = example.split is not None and example.split in map(split_mentioned, actual)
    return agreeing, in_split
