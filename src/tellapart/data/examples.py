"""From entries, of which an image may have many, to one example an image, in one split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

from tellapart.core.errors import DataError, name_some, warn
from tellapart.data.dataset import Dataset, Example
from tellapart.data.entries import Entry
from tellapart.data.matching import match_ids
from tellapart.data.names import SPLITS, coco_id, split_mentioned, split_named
from tellapart.data.packed import fetched


def examples_of(entries: Sequence[Entry], source: str, *, keep_empty: bool) -> tuple[Example, ...]:
    _tell_namesakes_apart([entry for entry in entries if entry.packed])
    images = _by_image(entries, source)
    files = {image: entry.file_name or image for image, entry in images.items()}
    splits = _one_split_each([(files[e.id], e.split) for e in entries if e.split], source)
    texts = _usable_captions(images, source, keep_empty)
    # BLIP's lists name COCO's images by file, and all that they are used with goes by id.
    ids = {image: coco_id(image) for image in texts if "COCO_" in image and files[image] == image}
    ids = ids if len(set(ids.values()) - {None}) == len(texts) else {}
    return tuple(
        Example(ids.get(i) or i, texts[i], e.file_name, None, splits.get(files[i]), e.packed)
        for i, e in images.items()
        if i in texts
    )


def with_listed_splits(dataset: Dataset, lists: Mapping[str, Sequence[str]]) -> Dataset:
    """Apply split lists, which map a file such as ``train.txt`` to the images that it names."""
    members = []
    for file, names in lists.items():
        ids = match_ids(names, dataset)
        if ids and (absent := [n for n in names if n not in ids]):  # with none, it is another's
            warn(f"{dataset.source}: {file} lists images without captions: {name_some(absent)}.")
        members += [(image, split_mentioned(file.rpartition("/")[2])) for image in ids.values()]
    splits = _one_split_each(members, dataset.source)
    examples = tuple(replace(example, split=splits.get(example.id)) for example in dataset.examples)
    return replace(dataset, examples=examples)


def _tell_namesakes_apart(packed: Sequence[Entry]) -> None:
    """Parquet keeps only base names, so that cats/1.jpg and dogs/1.jpg are both 1.jpg."""
    counts = Counter(entry.id for entry in packed)
    marked = [(e, crc32(fetched(e.packed, e.id))) for e in packed if counts[e.id] > 1]
    kinds = Counter(image for image, _ in {(entry.id, mark) for entry, mark in marked})
    for entry, mark in marked:
        if kinds[entry.id] > 1:
            entry.id = entry.file_name = f"{mark:08x}/{entry.id}"


def _by_image(entries: Sequence[Entry], source: str) -> dict[str, Entry]:
    images: dict[str, Entry] = {}
    for entry in entries:
        if (first := images.setdefault(entry.id, entry)) is entry:
            continue
        # Two splits may both list an image with the same captions.
        listed = list(first.captions) if first.split and entry.split != first.split else []
        first.captions.extend(caption for caption in entry.captions if caption not in listed)
        first.file_name = first.file_name or entry.file_name
        if entry.file_name not in (None, first.file_name):
            both = f"both {first.file_name} and {entry.file_name}"
            raise DataError(f"{source}: the id {entry.id} is given to {both}. Give each its own.")
    return images


def _usable_captions(
    images: Mapping[str, Entry], source: str, keep_empty: bool
) -> dict[str, tuple[str, ...]]:
    if not any(entry.captions for entry in images.values()):  # the file lists only images
        return dict.fromkeys(images, ())
    kept: dict[str, Any] = {image: tuple(entry.captions) for image, entry in images.items()}
    if not any(map(any, kept.values())):
        raise DataError(f"{source}: every caption is null or empty.")
    flawed = [image for image, captions in kept.items() if not (captions and all(captions))]
    kept |= {i: tuple(c for c in kept[i] if c or (keep_empty and c == "")) for i in flawed}
    kind = "null" if keep_empty else "null or empty"
    if gaps := [image for image in flawed if 0 < len(kept[image]) < len(images[image].captions)]:
        warn(f"{source}: skipped {kind} captions of these images: {name_some(gaps)}.")
    if bare := [image for image in flawed if not kept[image]]:
        warn(f"{source}: skipped images with no captions, or only {kind} ones: {name_some(bare)}.")
    return {image: captions for image, captions in kept.items() if captions}


def _one_split_each(members: Sequence[tuple[str, str | None]], source: str) -> dict[str, str]:
    """An image that is trained on must not be tested on, so train wins over val over test."""
    if unknown := sorted({label for _, label in members if label and not split_named(label)}):
        warn(f"{source}: images marked {name_some(unknown)} are in none of train, val and test.")
    splits: dict[str, set[str]] = {}
    for image, label in members:
        if split := split_named(label or ""):
            splits.setdefault(image, set()).add(split)
    kept = {image: min(own, key=SPLITS.index) for image, own in splits.items()}
    if twice := [f"{image} (kept in {kept[image]})" for image in kept if len(splits[image]) > 1]:
        warn(f"{source}: some images are in two splits: {name_some(twice)}.")
    return kept
