"""Find the image file that each of a dataset's examples describes."""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data.dataset import Dataset, Example
from tellapart.data.files import existing_path, walk
from tellapart.data.folders import SEARCH_DEPTH
from tellapart.data.names import (
    base_name,
    coco_id,
    folded,
    is_image_name,
    number_in,
    split_mentioned,
    split_named,
    stem,
)
from tellapart.data.packed import unpacked

# A caption file in such a folder, as in COCO's annotations/, has its images in the folder above.
_CAPTIONS_FOLDER = re.compile(r"(.*[\W_])?(annotation|caption|label|text|metadata)s?", re.I)
_SAYS_NOTHING = re.compile(r"(.*[\W_])?(|image|img|photo|pic|picture|jpe?g|data|dataset)s?")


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
    doubt = f" Other folders have namesakes of {name_some(unsure)}; none was taken." * bool(unsure)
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
    owner = {example.path: example.id for example in found}
    if shared := [f"{e.id} and {owner[e.path]}" for e in found if owner[e.path] != e.id]:
        warn(
            f"{dataset.source}: these are one image file under two names, so it may be both "
            f"trained and tested on: {name_some(shared)}. Give each image one name."
        )
    return replace(dataset, examples=found)


def _name(example: Example) -> str:
    return example.file_name or example.id


def _located(examples: Sequence[Example], root: Path) -> tuple[tuple[Example, ...], list[str]]:
    """The examples with their paths, and the names that only other folders' files answer to."""
    named = [example.path or root / _name(example) for example in examples]
    paths = [path if os.path.isfile(path) else None for path in named]  # noqa: PTH113 (long names)
    unsure = []
    if None in paths:
        index = _ImageIndex(root, list(map(_name, examples)))
        options = {row: index.named_like(examples[row]) for row, p in enumerate(paths) if not p}
        for row, files in options.items():
            paths[row] = index.best_for(examples[row], files)
        # masks/ gives itself away: most rows took its files' namesakes, or some lie in images/.
        taken = Counter(path.parent for path in paths if path)
        plain = {f for f in taken if f == root or _SAYS_NOTHING.fullmatch(f.name.lower())}
        homes = {folder for folder in plain or taken if 2 * taken[folder] > index.wanted_in[folder]}
        for row in (row for row in options if "/" not in folded(_name(examples[row]))):
            if (path := paths[row]) and path.parent not in homes:
                paths[row] = path if split_mentioned(path.parent.name) else None
        unsure = [_name(examples[row]) for row in options if options[row] and not paths[row]]
    return tuple(replace(e, path=p) for e, p in zip(examples, paths, strict=True)), unsure


class _ImageIndex:
    """The images under a folder, by each way in which a caption file may name them."""

    def __init__(self, root: Path, wanted: Sequence[str]) -> None:
        images = list(filter(is_image_name, walk(root, SEARCH_DEPTH)))
        self.root, self.namesakes = root, Counter(map(base_name, wanted))
        self.folders = {folder for image in images for folder in folded(image).split("/")[:-1]}
        stems, held = set(map(stem, wanted)), {((root / i).parent, stem(i)) for i in images}
        self.wanted_in = Counter(folder for folder, name in held if name in stems)
        self.by_key: dict[str | None, list[str]] = defaultdict(list)
        for image in images:  # one that an example names is no other's
            loose = () if self.namesakes[base_name(image)] else _keys(image)
            for key in {base_name(image), *loose} - {None}:
                self.by_key[key].append(image)

    def named_like(self, example: Example) -> list[str]:
        return next(filter(None, map(self.by_key.get, _keys(_name(example)))), [])

    def best_for(self, example: Example, options: Sequence[str]) -> Path | None:
        alone = self.namesakes[base_name(_name(example))] == 1
        fits: dict[Path, tuple[int, bool]] = {}
        for option in options:
            agreeing, in_split, named, actual = _fit(example, option)
            # Images may have moved, but not out of a folder that is still there, nor into 2023/.
            moved = named not in self.folders and (in_split or _SAYS_NOTHING.fullmatch(actual))
            astray = not in_split and split_named(actual) and example.split in self.folders
            is_coco = coco_id(_name(example)) and split_named(actual)  # each release splits anew
            if (is_coco or (moved if named else not astray)) and (alone or agreeing or in_split):
                fits[self.root / option] = agreeing, in_split
        closest = max(fits.values(), default=None)
        best = [file for file, fit in fits.items() if fit == closest]
        # Archives often hold their images twice over, and then either copy will do.
        return best[0] if best and all(filecmp.cmp(best[0], f, False) for f in best[1:]) else None


def _keys(name: str) -> tuple[str | None, ...]:
    return base_name(name), stem(name), number_in(name) and f"/{number_in(name)}"


def _fit(example: Example, image: str) -> tuple[int, bool, str, str]:
    """How many of the nearest folders agree, whether one is its split's, and the next of each."""
    wanted, actual = folded(_name(example)).split("/")[-2::-1], folded(image).split("/")[-2::-1]
    agreeing = len(list(takewhile(bool, map(str.__eq__, wanted, actual))))
    in_split = example.split is not None and example.split in map(split_mentioned, actual)
    return agreeing, in_split, [*wanted, ""][agreeing], [*actual, ""][agreeing]
