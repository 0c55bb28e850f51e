"""Faster R-CNN features that researchers already have: TSV files, or one .npz an image."""

import base64
import hashlib
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from tellapart.core import progress
from tellapart.core.errors import DataError, name_some
from tellapart.core.formats import FEATURE_LINES
from tellapart.data import Example
from tellapart.data.files import existing_path
from tellapart.models import distributed
from tellapart.models.features.encoders import IMPORTED, OWN_GRID, EncoderSpec
from tellapart.models.features.images import Features
from tellapart.models.features.matching import Entries, Entry
from tellapart.models.features.store import ITEMS_PER_SHARD, FeatureStore, ImageFeatures

NPZ_NAMES = ("feat", "features", "x")
TSV_LAYOUT = "image_id, image_w, image_h, num_boxes, boxes and features, with tabs between"


def import_features(
    source: Path, examples: Sequence[Example], device: torch.device, matched_by: str | None = None
) -> Features:
    """Copy these images' features into the store. ``source`` is a file or a folder of them.

    ``matched_by`` is how a model's own features were matched, for where both ways would do.
    """
    files = _feature_files(source := existing_path(source))
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    revision = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:40]
    spec = EncoderSpec(IMPORTED, revision, OWN_GRID, {})
    store = FeatureStore(spec.store_folder)
    entries = Entries(_listed(files, source, store.folder))
    matched_by, entry_of = entries.match(examples, source, matched_by)
    keys = {e.id: entries.key(e, entry_of[e.id]) for e in examples if e.id in entry_of}
    wanted: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for image, key in keys.items():
        if key not in store:
            wanted[entry_of[image].file][entry_of[image].name].add(key)
    distributed.barrier()  # all have seen the same store, before any writes to it
    shard: dict[str, ImageFeatures] = {}
    own = [*distributed.share([*filter(_is_npz, files)]), *filterfalse(_is_npz, files)]
    total = sum(map(len, wanted.values())) // distributed.count()
    with progress.task("Importing features", total) as advance:
        for path in own:
            for name, regions in _read(path, wanted[_within(source, path)]):
                image_features = _checked(regions, f"{path}, image {name}")
                shard |= dict.fromkeys(sorted(wanted[_within(source, path)][name]), image_features)
                advance(1)
                if len(shard) >= ITEMS_PER_SHARD:
                    _flush(shard, store, path)
        _flush(shard, store, source)
    store.catch_up(keys.values())
    return Features(replace(spec, preprocessing={"matched_by": matched_by}), store, keys, device)


def _listed(files: Sequence[Path], source: Path, cache: Path) -> Iterator[Entry]:
    for number, path in enumerate(files):
        if _is_npz(path):
            yield Entry(_within(source, path), path.stem, None)
        else:
            lines = _lines(path, cache / f"lines-{number}.json")
            yield from (Entry(_within(source, path), *line) for line in lines)


def _lines(path: Path, listing: Path) -> list[tuple[str, int]]:
    """Each line's name and checksum. They are kept, since a TSV file takes minutes to read."""
    stored = {}
    with suppress(DataError):
        stored = FEATURE_LINES.read(listing)
    if all(distributed.all_gather([bool(stored)])):
        return list(zip(stored["names"], stored["checksums"], strict=False))
    own = [(name, zlib.crc32(b"".join(fields[2:]))) for name, fields in _rows(path)]
    lines = distributed.all_gather(own)
    content = {"names": [name for name, _ in lines], "checksums": [crc for _, crc in lines]}
    distributed.on_first(lambda: FEATURE_LINES.write(listing, content, indent=None))
    return lines


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _within(source: Path, path: Path) -> str:
    return path.name if path == source else path.relative_to(source).as_posix()


def _feature_files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    # The official release names its parts like karpathy_train_resnet101_faster_rcnn_genome.tsv.0
    files = [
        path
        for path in sorted(source.rglob("[!.]*"))
        if {".npz", ".tsv"} & {suffix.lower() for suffix in path.suffixes} and path.is_file()
    ]
    if not files:
        raise DataError(f"{source} is neither a feature file nor a folder of .tsv or .npz files.")
    return files


def _read(path: Path, wanted: Collection[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    if wanted and not _is_npz(path):
        yield from _read_tsv(path, wanted)
    elif path.stem in wanted:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                regions = arrays[next((name for name in NPZ_NAMES if name in arrays), "feat")]
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise DataError(f"{path} has no readable array named feat: {error}") from error
        yield path.stem, regions


def _read_tsv(path: Path, wanted: Collection[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    for name, fields in _rows(path):
        if name not in wanted:
            continue
        try:
            values = np.frombuffer(base64.b64decode(fields[4], validate=True), "<f4")
            regions = values.reshape(int(fields[2]), -1)
        except (IndexError, ValueError) as error:
            raise DataError(f"{path}, image {name}: expected {TSV_LAYOUT} ({error}).") from error
        yield name, regions


def _rows(path: Path) -> Iterator[tuple[str, list[bytes]]]:
    """The name and the other fields of each line that starts in this process's part of the file."""
    own = distributed.share(range(path.stat().st_size))
    with path.open("rb", buffering=2**22) as file:
        if own and own[0]:
            file.seek(own[0] - 1)
            file.readline()
        while file.tell() in own and (line := file.readline()):
            name, *fields = line.strip().split(b"\t")
            yield name.decode("utf-8-sig", errors="replace"), fields


def _checked(regions: NDArray[np.float32], place: str) -> ImageFeatures:
    if regions.ndim < 2 or not regions.size or regions.dtype.kind != "f":
        raise DataError(f"{place}: expected a row of numbers for each region.")
    if not np.abs(regions).max() <= np.finfo(np.float16).max:
        raise DataError(f"{place}: the features hold NaN or values beyond 65,504.")
    regions = regions.reshape(-1, regions.shape[-1])
    return ImageFeatures(regions.mean(0).astype(np.float16), regions.astype(np.float16))


def _flush(shard: dict[str, ImageFeatures], store: FeatureStore, source: Path) -> None:
    widths = {len(image.pooled) for image in shard.values()}
    if len(widths) > 1:
        raise DataError(f"{source}: the features differ in width ({name_some(sorted(widths))}).")
    if shard:
        store.add(list(shard), list(shard.values()))
        shard.clear()
