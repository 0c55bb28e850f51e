"""What a model's vision tower makes of each image: from the cache, or afresh."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tellapart.core.errors import TellapartError
from tellapart.data.images import model_input
from tellapart.models.batches import Job
from tellapart.models.features.encoders import EncoderSpec, processed
from tellapart.models.features.images import DECODING_THREADS, encode_images
from tellapart.models.features.store import FeatureStore, ImageFeatures, fill_store
from tellapart.models.pretrained.language import VisionLanguageModel

ENCODING = Job("encoding images", on_cpu=1, on_gpu=32)  # one image keeps a CPU busy


class Tower(Protocol):
    def prepare(self, images: Iterable[str]) -> None:
        """Before the batches that will need these."""

    def embeddings(self, images: Sequence[str]) -> Tensor:
        """(images, tokens, width)."""


@dataclass(frozen=True)
class LiveTower:
    """Stores nothing."""

    pretrained: VisionLanguageModel
    pictures: Mapping[str, Path] | Mapping[str, Image.Image]

    def prepare(self, images: Iterable[str]) -> None:
        pass

    @torch.no_grad()
    def embeddings(self, images: Sequence[str]) -> Tensor:
        processor = self.pretrained.processor.image_processor

        def pixels(image: str) -> Tensor:
            given = self.pictures[image]
            picture = given if isinstance(given, Image.Image) else model_input(given)
            return processed(processor, picture)["pixel_values"]

        with self.pretrained.source.running(), ThreadPoolExecutor(DECODING_THREADS) as threads:
            return self.pretrained.embeddings_of(torch.cat(list(threads.map(pixels, images))))


@dataclass(frozen=True)
class CachedTower:
    """Fills the store that training reads too, with the model that is loaded already."""

    pretrained: VisionLanguageModel
    paths: Mapping[str, Path]
    keys: Mapping[str, str]

    def prepare(self, images: Iterable[str]) -> None:
        by_key = {self.keys[image]: image for image in images}
        fill_store(
            self._store,
            [key for key in by_key if key not in self._store],
            self.pretrained.batcher.size(ENCODING),
            lambda passes: self._encoded([[by_key[key] for key in keys] for keys in passes]),
            f"Encoding images with {Path(self.pretrained.source.name).name}",
        )

    def embeddings(self, images: Sequence[str]) -> Tensor:
        return torch.from_numpy(np.stack([self._store.regions_once(self.keys[i]) for i in images]))

    @cached_property
    def _store(self) -> FeatureStore:
        """Opened once, since that takes as long as the store is large."""
        model = self.pretrained
        return encode_images({}, EncoderSpec.of(model.source), model.device, model.precision).store

    def _encoded(self, passes: Sequence[Sequence[str]]) -> Iterator[dict[str, ImageFeatures]]:
        for images in passes:
            found: dict[str, ImageFeatures] = {}
            try:
                for some in self.pretrained.batcher.run(ENCODING, images, self._features, str):
                    found |= some
            except TellapartError:
                yield found  # so that a bad image does not cost the others theirs
                raise
            yield found

    def _features(self, images: Sequence[str]) -> dict[str, ImageFeatures]:
        output = LiveTower(self.pretrained, self.paths).embeddings(images).cpu()
        found = (output if output.dtype == torch.float16 else output.float()).numpy()
        pairs = zip(images, found, strict=True)
        return {self.keys[image]: ImageFeatures(own.mean(0), own) for image, own in pairs}
