"""From a file, a folder or a Python object to a Dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tellapart.data.dataset import Dataset, Example
from tellapart.data.files import existing_path, walk
from tellapart.data.folders import entries_in_folder, split_lists
from tellapart.data.layouts.entry import Entry
from tellapart.data.layouts.recognise import entries_in_file, entries_in_object
from tellapart.data.names import coco_id, split_mentioned, split_named
from tellapart.data.splits import with_listed_splits, with_one_split_each
from tellapart.errors import DataError, name_some, warn
from tellapart.storage import StrPath


def read_dataset(source: StrPath) -> Dataset:
    """Read the captions and splits of a caption file or a dataset's folder.

    Null and empty captions, and images left with none, are named and skipped. A file that
    lists only images, such as COCO's image-info files, gives examples without captions.
    """
    return _read(existing_path(source), keep_empty=False)


def as_references(
    references: Dataset | StrPath | Mapping[Any, Any] | Sequence[Any], split: str | None = None
) -> Dataset:
    """References to score against. Empty captions stay, since pycocoevalcap counts them."""
    if isinstance(references, Dataset):
        dataset = references
    elif isinstance(references, str | os.PathLike):
        path = existing_path(references)
        dataset = _read(path, keep_empty=True)
        whole = None if dataset.split_names else split_mentioned(path.name)
        if split and whole and split_named(split) == whole:  # as karpathy_test.json is
            split = None
    else:
        entries = entries_in_object(references, "references")
        dataset = Dataset(_examples(entries, "references", keep_empty=True), "references")
    if not any(example.captions for example in dataset.examples):
        raise DataError(f"{dataset.source} lists images but no captions to score against.")
    return dataset if split is None else dataset.split(split)


def _read(path: Path, *, keep_empty: bool) -> Dataset:
    is_folder = path.is_dir()
    entries, lists = entries_in_folder(path) if is_folder else (entries_in_file(path), {})
    examples = _examples(entries, str(path), keep_empty=keep_empty)
    dataset = Dataset(examples, str(path), (path if is_folder else path.parent).absolute())
    if dataset.split_names:
        return dataset
    if path.suffix.lower() in (".txt", ".token") and not is_folder:
        lists = split_lists(path.parent, [n for n in walk(path.parent, 0) if n != path.name])
    return with_listed_splits(dataset, lists) if lists else dataset


def _examples(entries: Sequence[Entry], source: str, *, keep_empty: bool) -> tuple[Example, ...]:
    if not entries:
        raise DataError(f"{source} has no captions in it.")
    lists_only_images = not any(entry.captions for entry in entries)
    examples, gaps, bare = [], [], []
    for image in _by_image(with_one_split_each(entries, source), source):
        captions = tuple(filter(None, image.captions))
        if keep_empty and "" in image.captions:
            captions = tuple(caption for caption in image.captions if caption is not None)
        if not captions and not lists_only_images:
            bare.append(image.id)
            continue
        if len(captions) < len(image.captions):
            gaps.append(image.id)
        examples.append(Example(image.id, captions, image.file_name, None, image.split))
    if not lists_only_images and not any(any(example.captions) for example in examples):
        raise DataError(f"{source}: every caption is null or empty, from image {entries[0].id} on.")
    kind = "null" if keep_empty else "null or empty"
    if gaps:
        warn(f"{source}: skipped {kind} captions of these images: {name_some(gaps)}.")
    if bare:
        warn(f"{source}: skipped images with no captions, or only {kind} ones: {name_some(bare)}.")
    return _with_coco_ids(examples)


def _by_image(entries: Sequence[Entry], source: str) -> list[Entry]:
    images: dict[str, Entry] = {}
    for entry in entries:
        image = images.setdefault(entry.id, entry)
        if image is entry:
            continue
        image.captions.extend(entry.captions)
        if image.file_name is None:
            images[entry.id] = image._replace(file_name=entry.file_name)
        elif entry.file_name not in (None, image.file_name):
            raise DataError(
                f"{source}: the id {entry.id} is given to both {image.file_name} and "
                f"{entry.file_name}. Give each image its own id."
            )
    return list(images.values())


def _with_coco_ids(examples: Sequence[Example]) -> tuple[Example, ...]:
    """BLIP's lists name COCO's images by file, and all that they are used with goes by id."""
    if not all(e.id == e.file_name and "COCO_" in e.id for e in examples):
        return tuple(examples)
    ids = [coco_id(example.id) for example in examples]
    if None in ids or len(set(ids)) < len(ids):
        return tuple(examples)
    return tuple(replace(e, id=str(number)) for e, number in zip(examples, ids, strict=True))
