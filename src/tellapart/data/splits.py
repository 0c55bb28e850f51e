"""Give each image one split: the dataset's own where it has them, else a seeded one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tellapart.data.dataset import Dataset, Example
from tellapart.data.layouts.entry import Entry
from tellapart.data.matching import match_ids
from tellapart.data.names import SPLITS, split_mentioned, split_named
from tellapart.errors import DataError, name_some, warn

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 5000


def ensure_splits(dataset: Dataset, seed: int) -> Dataset:
    """Keep the given splits, and make whichever of train, val and test are missing.

    The choice depends on the seed and the ids alone, not on the order of the file.
    """
    if not any(example.captions for example in dataset.examples):
        raise DataError(f"{dataset.source} lists images but no captions to train on.")
    given = dataset.split_names
    if len(given) == len(SPLITS):
        return dataset
    examples = dataset.examples
    if given in (["val"], ["test"]) and all(example.split for example in examples):
        warn(f"{dataset.source} has only a {given[0]} split, so it is divided afresh.")
        examples, given = tuple(replace(example, split=None) for example in examples), []
    missing = [split for split in ("test", "val") if split not in given]
    size = min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(examples))))
    unassigned = _shuffled((e for e in examples if e.split is None), seed)
    pool = unassigned + _shuffled((e for e in examples if e.split == "train"), seed)
    size = min(size, len(pool) // (len(missing) + 1))
    if size == 0:
        raise DataError(
            f"{dataset.source} has too few images to divide into train, val and test: "
            f"{len(pool)} outside val and test. Add images, or mark more of them as train."
        )
    chosen = {} if "train" in given else dict.fromkeys(unassigned, "train")
    for turn, split in enumerate(missing):
        chosen |= dict.fromkeys(pool[turn * size : (turn + 1) * size], split)
    return replace(
        dataset, examples=tuple(replace(e, split=chosen.get(e.id, e.split)) for e in examples)
    )


def _shuffled(examples: Iterable[Example], seed: int) -> list[str]:
    from hashlib import sha256

    def lot(image_id: str) -> bytes:
        return sha256(f"{seed}:{image_id}".encode(errors="surrogatepass")).digest()

    return sorted((example.id for example in examples), key=lot)


def with_one_split_each(entries: Sequence[Entry], source: str) -> Sequence[Entry]:
    """Spell the splits our way, and settle an image that is in two of them."""
    labels = {entry.split for entry in entries if entry.split}
    if not labels:
        return entries
    if unknown := sorted(label for label in labels if not split_named(label)):
        warn(
            f"{source}: images marked {name_some(unknown)} are taken to be in no split. "
            "The splits are train, val and test."
        )
    file_of = {entry.id: entry.file_name for entry in entries if entry.file_name}
    images = [file_of.get(entry.id, entry.id) for entry in entries]
    splits = [split_named(entry.split or "") for entry in entries]
    kept = _earliest_splits(zip(images, splits, strict=True), source)
    moved = {image for image, split in zip(images, splits, strict=True) if split != kept.get(image)}
    seen: set[tuple[str, str | None]] = set()
    settled = []
    for entry, image in zip(entries, images, strict=True):
        captions = entry.captions
        if image in moved:  # both splits may list the same captions
            captions = [caption for caption in captions if (entry.id, caption) not in seen]
            seen.update((entry.id, caption) for caption in captions)
        settled.append(Entry(entry.id, captions, entry.file_name, kept.get(image)))
    return settled


def with_listed_splits(dataset: Dataset, lists: Mapping[str, Sequence[str]]) -> Dataset:
    """Apply split lists, which map a file such as ``train.txt`` to the images that it names."""
    memberships = []
    for file, names in lists.items():
        ids = match_ids(names, dataset)
        if not ids:  # it belongs to some other dataset
            continue
        if absent := [name for name in names if name not in ids]:
            warn(f"{dataset.source}: {file} lists images without captions: {name_some(absent)}.")
        split = split_mentioned(file.rpartition("/")[2])
        memberships += [(image_id, split) for image_id in ids.values()]
    kept = _earliest_splits(memberships, dataset.source)
    return replace(
        dataset, examples=tuple(replace(e, split=kept.get(e.id)) for e in dataset.examples)
    )


def _earliest_splits(memberships: Iterable[tuple[str, str | None]], source: str) -> dict[str, str]:
    """An image that is trained on must not be tested on, so train wins over val over test."""
    kept: dict[str, str] = {}
    repeated: dict[str, None] = {}
    for image, split in memberships:
        if split is not None and kept.setdefault(image, split) != split:
            kept[image] = min(kept[image], split, key=SPLITS.index)
            repeated[image] = None
    if repeated:
        listed = name_some(f"{image} (kept in {kept[image]})" for image in repeated)
        warn(f"{source}: some images are in two splits: {listed}.")
    return kept
