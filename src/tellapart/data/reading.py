"""Read a file, a folder or a Python object as a dataset, as references or as results."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tellapart.core import progress
from tellapart.core.errors import DataError, name_some
from tellapart.core.storage import StrPath
from tellapart.data.dataset import Dataset
from tellapart.data.entries import Entry, entries_of, image_names
from tellapart.data.examples import examples_of, with_listed_splits
from tellapart.data.fields import Reading, Wanted, find, question
from tellapart.data.files import existing_path, walk
from tellapart.data.folders import Lists, read_folder, split_lists
from tellapart.data.layouts import records_in, records_in_file
from tellapart.data.matching import match_ids
from tellapart.data.names import split_mentioned, split_named
from tellapart.data.records import blamed_on
from tellapart.data.results import counted

Source = StrPath | Mapping[Any, Any] | Sequence[Any]
Origins = frozenset[tuple[Path, str]]


def read_dataset(source: StrPath, reading: Reading | None = None) -> Dataset:
    """The captions and splits of a file or a folder. Empty captions are named and skipped."""
    return _dataset(existing_path(source), reading, keep_empty=False)


def as_references(
    source: Dataset | Source, split: str | None = None, reading: Reading | None = None
) -> Dataset:
    """References to score against. Empty captions stay, since pycocoevalcap counts them."""
    found = source if isinstance(source, Dataset) else _dataset(source, reading, keep_empty=True)
    if not any(example.captions for example in found.examples):
        raise DataError(f"{found.source} lists images but no captions to score against.")
    # karpathy_test.json is all one split, and only its name says so.
    whole = None if found.split_names else split_mentioned(Path(found.source).name)
    return found if split is None or (whole and split_named(split) == whole) else found.split(split)


def as_results(
    source: Source, reading: Reading | None = None, *, references: Dataset | None = None
) -> dict[str, str]:
    """One caption an image, from any layout, but never from the field that gave ``references``."""
    name, entries, _, origins = _read(source, Wanted("result", reading or Reading()))
    if references and (shared := origins & references.origins):
        raise DataError(
            f"{name}: its {min(shared)[1]} would be both the results and the references. Give "
            "another file, or name two fields with --reference-field and --result-field."
        )
    if references and entries[0].is_line and len(entries) != len(references):
        raise DataError(f"{name} has {len(entries):,} lines for {len(references):,} images.")
    if any(field == "sidecars" for _, field in origins):  # all of a sidecar is one caption
        return {e.id: " ".join(filter(None, e.captions)) for e in entries if e.captions}
    pairs = [(entry.id, caption) for entry in entries for caption in entry.captions]
    captions = {image: caption for image, caption in pairs if caption is not None}
    if null := [image for image, caption in pairs if caption is None]:
        mend = "Give a caption, or leave the image out and pass --subset."
        raise DataError(f"{name}: the caption is null for {counted(null)}. {mend}")
    if len(captions) < len(pairs):
        repeated = [image for image, count in Counter(i for i, _ in pairs).items() if count > 1]
        mend = "Results have one caption an image, and references come first."
        raise DataError(f"{name}: more than one caption is given for {counted(repeated)}. {mend}")
    if not captions:
        raise DataError(f"{name} has no captions in it.")
    return captions


def read_groups(
    field: str, source: object, dataset: Dataset, ids: Sequence[str], reading: Reading | None
) -> dict[str, list[int]]:
    """For each value of a field of the references, the places in ``ids`` of its images."""
    wanted = Wanted("reference", reading or Reading())
    sources: list[Any] = sorted({file for file, _ in dataset.origins if file.is_file()})
    if not sources and isinstance(source, str | os.PathLike | Dataset | None):
        raise DataError(f"--by needs references that have fields, unlike {dataset.source}.")
    values: defaultdict[str, set[str]] = defaultdict(set)
    for example in dataset.examples if field == "split" else ():
        values[example.id] |= {example.split} if example.split else set()
    for one in () if any(values.values()) else sources or [source]:
        with blamed_on(dataset.source):
            records = (records_in_file if isinstance(one, Path) else records_in)(one, wanted)
            if not (found := find(records, field)):
                raise question(records, f"the groups, since none is named {field}", "--by")
            names = image_names(records, wanted)[1]
        id_of = match_ids(names, dataset)
        for name, value in zip(names, records.values(found[0]), strict=True):
            if name in id_of and value not in (None, ""):
                values[id_of[name]].add(str(value))
    if unclear := [image for image in ids if len(values[image]) != 1]:
        raise DataError(f"{dataset.source} has no {field}, or several, for {counted(unclear)}.")
    groups = defaultdict(list)
    for place, image in enumerate(ids):
        groups[values[image].pop()].append(place)
    return dict(sorted(groups.items()))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes many small lists and no cycles; looking for cycles would only take time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(source: Source, wanted: Wanted) -> tuple[str, list[Entry], Lists, Origins]:
    def read_file(path: Path) -> list[Entry]:
        with blamed_on(path):
            return entries_of(records_in_file(path, wanted), wanted, path)

    lists: Lists = {}
    if not isinstance(source, str | os.PathLike):
        with blamed_on(name := "references" if wanted.role == "reference" else "candidates"):
            entries = entries_of(records_in(source, wanted), wanted, None)
    elif Path(name := str(existing_path(source))).is_dir():
        entries, lists = read_folder(Path(name), read_file, wanted.reading.encoding)
    else:
        entries = read_file(Path(name))
    if not entries:
        raise DataError(f"{name} has no captions in it.")
    origins = sorted(filter(None, {entry.origin for entry in entries}))
    if any(o.caption_fields != ("value",) or str(o.file) != name for o in origins):  # not a dict
        progress.note(f"Read the {wanted.role}s in {name_some(origins)}.")
    fields = frozenset((o.file.resolve(), f) for o in origins for f in o.caption_fields or [""])
    return name, entries, lists, fields


@collector_paused()
def _dataset(source: Source, reading: Reading | None, *, keep_empty: bool) -> Dataset:
    wanted = Wanted("reference", reading or Reading())
    name, entries, lists, origins = _read(source, wanted)
    dataset = Dataset(examples_of(entries, name, keep_empty=keep_empty), name, None, origins)
    if isinstance(source, str | os.PathLike):
        path = Path(name).absolute()
        dataset = replace(dataset, folder=path if path.is_dir() else path.parent)
        if path.suffix.lower() in (".txt", ".token") and path.is_file():
            beside = [other for other in walk(path.parent, 0) if other != path.name]
            lists = split_lists(path.parent, beside, wanted.reading.encoding)
    return with_listed_splits(dataset, lists) if lists and not dataset.split_names else dataset
