"""Faster R-CNN features that researchers already have: TSV files, or one .npz an image."""

import base64
import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from numpy.typing import NDArray

from tellapart import progress
from tellapart.compute import processes
from tellapart.data import Example
from tellapart.errors import DataError, name_some, warn
from tellapart.features.encoders import IMPORTED, OWN_GRID, EncoderSpec
from tellapart.features.images import Features
from tellapart.features.store import ITEMS_PER_SHARD, FeatureStore, ImageFeatures

NPZ_NAMES = ("feat", "features", "x")
TSV_LAYOUT = "image_id, image_w, image_h, num_boxes, boxes and features, with tabs between"


def import_features(source: Path, examples: Sequence[Example], device: torch.device) -> Features:
    """Copy these images' features into the store. ``source`` is a file or a folder of them."""
    return processes.first_then_others(lambda: _imported(source, examples, device))


def _imported(source: Path, examples: Sequence[Example], device: torch.device) -> Features:
    files = _feature_files(source)
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    revision = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:40]
    spec = EncoderSpec(IMPORTED, revision, OWN_GRID, {})
    store = FeatureStore(spec.store_folder)
    # Feature files name an image by its id, or by its file name without the extension. The key
    # holds both, since another dataset may give the same id to another file.
    names = {e.id: (PurePosixPath(e.file_name or e.id).stem, e.id) for e in examples}
    keys = {image: ascii(own) for image, own in names.items()}
    wanted = {name: key for image, key in keys.items() if key not in store for name in names[image]}
    shard: dict[str, ImageFeatures] = {}
    with progress.task("Importing features", len(set(wanted.values()))) as advance:
        for path in files if wanted else []:
            for name, regions in _read(path, wanted):
                shard[wanted[name]] = _checked(regions, f"{path}, image {name}")
                advance(1)
                if len(shard) == ITEMS_PER_SHARD:
                    _flush(shard, store, path)
        _flush(shard, store, source)
    missing = [image for image, key in keys.items() if key not in store]
    if len(missing) == len(examples):
        raise DataError(f"{source} has features for none of the images ({name_some(missing)}).")
    if missing:
        warn(f"{source} has no features for {name_some(missing)}. Those images are skipped.")
    return Features(spec, store, {i: key for i, key in keys.items() if key in store}, device)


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


def _read(path: Path, wanted: dict[str, str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    if path.suffix.lower() != ".npz":
        yield from _read_tsv(path, wanted)
    elif path.stem in wanted:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                regions = arrays[next((name for name in NPZ_NAMES if name in arrays), "feat")]
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise DataError(f"{path} has no readable array named feat: {error}") from error
        yield path.stem, regions


def _read_tsv(path: Path, wanted: dict[str, str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            fields = line.strip().split("\t")
            if fields[0] not in wanted:
                continue
            try:
                values = np.frombuffer(base64.b64decode(fields[5], validate=True), "<f4")
                regions = values.reshape(int(fields[3]), -1)
            except (IndexError, ValueError) as error:
                raise DataError(
                    f"{path}, line {number}: expected {TSV_LAYOUT} ({error})."
                ) from error
            yield fields[0], regions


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
