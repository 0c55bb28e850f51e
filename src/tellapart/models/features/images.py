"""The features of a list of images: filling the store, and reading batches from it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from tellapart.core import progress
from tellapart.core.errors import DataError, name_some, warn
from tellapart.data.images import load_image, model_input
from tellapart.models import distributed
from tellapart.models.devices import resolve_precision
from tellapart.models.features.encoders import OWN_GRID, Encoder, EncoderSpec, Pixels, load_encoder
from tellapart.models.features.store import FeatureStore, ImageFeatures, fill_store, image_key
from tellapart.models.pretrained.packing import frozen_precision

IMAGES_PER_PASS = 8
DECODING_THREADS = min(os.cpu_count() or 1, IMAGES_PER_PASS)


@dataclass(frozen=True)
class ImageBatch:
    pooled: Tensor  # (images, pooled width)
    regions: Tensor  # (images, regions, region width)
    region_mask: Tensor  # (images, regions); False on padding


@dataclass(frozen=True)
class Features:
    """Images by row number. Nothing is read from the store until a batch asks for it."""

    encoder: EncoderSpec
    store: FeatureStore
    keys: Mapping[str, str]  # image id to store key, in row order
    device: torch.device

    @cached_property
    def _row_keys(self) -> list[str]:
        return list(self.keys.values())

    def __len__(self) -> int:
        return len(self.keys)

    def select(self, ids: Iterable[str]) -> "Features":
        return Features(self.encoder, self.store, {id: self.keys[id] for id in ids}, self.device)

    def batch(self, rows: Iterable[int]) -> ImageBatch:
        return self._read(self._row_keys[row] for row in rows)

    def of(self, ids: Iterable[str]) -> ImageBatch:
        return self._read(self.keys[id] for id in ids)

    def _read(self, keys: Iterable[str]) -> ImageBatch:
        images = [self.store[key] for key in keys]
        regions = [torch.from_numpy(image.regions) for image in images]
        counts = torch.tensor([len(image) for image in regions])
        return ImageBatch(
            torch.from_numpy(np.stack([image.pooled for image in images])).to(self.device).float(),
            nn.utils.rnn.pad_sequence(regions, batch_first=True).to(self.device).float(),
            (torch.arange(int(counts.max())) < counts[:, None]).to(self.device),
        )

    def batches(self, size: int) -> Iterable[ImageBatch]:
        for first in range(0, len(self), size):
            yield self.batch(range(first, min(first + size, len(self))))

    def sample(self, most: int = 1000) -> ImageBatch:
        """Evenly spaced images, for estimating the features' mean and spread."""
        return self.batch(range(0, len(self), -(-len(self) // most)))


def encode_images(
    paths: Mapping[str, Path], spec: EncoderSpec, device: torch.device, precision: str = "auto"
) -> Features:
    """Encode the images that the store lacks. Unreadable ones are named and left out."""
    keys = image_keys(paths)
    files = {key: paths[id] for id, key in keys.items()}
    # A tower's output is kept as it came, so that the model writes what its `generate` would.
    if is_tower := spec.grid == OWN_GRID:
        precision = resolve_precision(precision, device)
    precision = frozen_precision(spec.name, precision, device)
    store = FeatureStore(spec.store_folder)
    is_whole = not is_tower and all(distributed.all_gather([all(key in store for key in files)]))
    if precision != "float32" and not is_whole:  # exact features serve any precision, not back
        store = FeatureStore(Path(f"{spec.store_folder}-{precision}"))
    fill_store(
        store,
        files,
        1 if is_tower or spec.detector else IMAGES_PER_PASS,  # seconds an image
        lambda passes: _encoded(
            passes, files, load_encoder(spec, device, precision), bool(spec.detector)
        ),
        f"Encoding images with {Path(spec.name).name}",
    )
    readable = {id: key for id, key in keys.items() if key in store}
    if same := [
        paths[id] for id, key in keys.items() if id not in readable and paths[id] != files[key]
    ]:
        warn(f"These files are copies of a damaged one, and are skipped too: {name_some(same)}.")
    if paths and not readable:
        raise DataError(f"None of the images can be read: {name_some(paths.values(), 3)}.")
    return Features(spec, store, readable, device)


def image_keys(paths: Mapping[str, Path]) -> dict[str, str]:
    """Each readable file's key in the stores."""

    def read(images: Sequence[str]) -> list[tuple[str, str]]:
        keys = []
        with progress.task("Reading images", len(images)) as advance:
            for id in images:
                try:
                    keys.append((id, image_key(paths[id])))
                except OSError as error:
                    warn(f"Cannot read {paths[id]}: {error.strerror}. It is skipped.")
                advance(1)
        return keys

    return dict(distributed.shard(list(paths), read))


def _encoded(
    passes: Sequence[Sequence[str]], files: Mapping[str, Path], encoder: Encoder, is_cropped: bool
) -> Iterator[dict[str, ImageFeatures]]:
    """Other threads decode the next pass's images while the model works on this one."""
    load = load_image if is_cropped else model_input

    def decode(key: str) -> Pixels:
        return encoder.pixels(load(files[key]))

    with ThreadPoolExecutor(DECODING_THREADS) as threads:
        started = ({key: threads.submit(decode, key) for key in keys} for keys in [*passes, []])
        for current, _next in pairwise(started):
            pixels = {}
            for key, decoded in current.items():
                try:
                    pixels[key] = decoded.result()
                except DataError as error:
                    warn(f"{error} It is skipped.")
            features = encoder.features(list(pixels.values())) if pixels else []
            yield dict(zip(pixels, features, strict=True))


class Standardize(nn.Module):
    """Centre and scale each dimension by statistics of the training images, kept as weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, features: Tensor) -> None:
        """``features`` is (samples, width)."""
        spread = features.std(0, correction=0)
        self.mean.copy_(features.mean(0))
        # The floor keeps a nearly constant dimension from being blown up into noise.
        self.spread.copy_(spread.clamp(min=0.25 * float(spread.mean()) + 1e-6))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread
