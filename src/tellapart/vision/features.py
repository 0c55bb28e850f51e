"""The features of a list of images: filling the store, and reading batches from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from tellapart import progress
from tellapart.data.images import load_image
from tellapart.errors import DataError, name_some, warn
from tellapart.vision.encoders import Encoder, EncoderSpec
from tellapart.vision.store import FeatureStore, ImageFeatures, image_key

IMAGES_PER_SHARD = 128
IMAGES_PER_PASS = 8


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
        images = [self.store[self._row_keys[row]] for row in rows]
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


def encode_images(paths: Mapping[str, Path], spec: EncoderSpec, device: torch.device) -> Features:
    """Encode the images that the store lacks. Unreadable ones are named and left out."""
    store = FeatureStore(spec.store_folder)
    keys = _image_keys(paths)
    missing = list({key: paths[id] for id, key in keys.items() if key not in store}.items())
    encoder = Encoder(spec, device)
    with progress.task("Encoding images", len(keys), len(keys) - len(missing)) as advance:
        for start in range(0, len(missing), IMAGES_PER_SHARD):
            shard = missing[start : start + IMAGES_PER_SHARD]
            encoded: dict[str, ImageFeatures] = {}
            for first in range(0, len(shard), IMAGES_PER_PASS):
                files = shard[first : first + IMAGES_PER_PASS]
                encoded |= _encode_readable(files, encoder)
                advance(len(files))
            if encoded:
                store.add(list(encoded), list(encoded.values()))
    readable = {id: key for id, key in keys.items() if key in store}
    if paths and not readable:
        raise DataError(f"None of the images can be read: {name_some(paths.values(), 3)}.")
    return Features(spec, store, readable, device)


def _image_keys(paths: Mapping[str, Path]) -> dict[str, str]:
    keys = {}
    with progress.task("Reading images", len(paths)) as advance:
        for id, path in paths.items():
            try:
                keys[id] = image_key(path)
            except OSError as error:
                warn(f"Cannot read {path}: {error.strerror}. It is skipped.")
            advance(1)
    return keys


def _encode_readable(
    files: Sequence[tuple[str, Path]], encoder: Encoder
) -> dict[str, ImageFeatures]:
    images = {}
    for key, path in files:
        try:
            images[key] = load_image(path)
        except DataError as error:
            warn(f"{error} It is skipped.")
    return dict(zip(images, encoder(list(images.values())), strict=True)) if images else {}
