"""The images of one job: their files, their look-alikes, and those on which a model failed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch

from tellapart.captioning.options import CaptionOptions
from tellapart.captioning.verdicts import Captions
from tellapart.core.config import SIGLIP
from tellapart.core.config.schema import FeaturesConfig
from tellapart.core.errors import ModelError, name_some, warn
from tellapart.data import Dataset
from tellapart.models import distributed
from tellapart.models.features.datasets import image_paths
from tellapart.models.features.images import Features, encode_images
from tellapart.models.listeners.clip import ClipLike
from tellapart.models.listeners.look_alikes import LookAlikes


@dataclass(frozen=True)
class Folder:
    """Nothing is read until it is needed."""

    dataset: Dataset
    options: CaptionOptions
    device: torch.device
    failures: dict[str, str] = field(default_factory=dict)  # why, by image

    @cached_property
    def paths(self) -> dict[str, Path]:
        return image_paths(self.dataset)

    @cached_property
    def listener(self) -> ClipLike:
        name, precision = self.options.listener or SIGLIP, self.options.precision or "auto"
        return ClipLike(name, FeaturesConfig().grid, self.device, precision)

    @cached_property
    def features(self) -> Features:
        """Of the images that can be read. Its keys are their hashes."""
        return encode_images(
            self.paths, self.listener.encoder, self.device, self.listener.precision
        )

    @cached_property
    def look_alikes(self) -> LookAlikes:
        return LookAlikes(list(self.features.keys), self.listener.embed_images(self.features))

    def note_losses(self, captions: Captions, wanted: Iterable[str]) -> None:
        """Names those of the ``wanted`` images that have no caption."""
        causes = dict(distributed.all_gather(list(self.failures.items())))
        captions.failed = [image for image in wanted if image not in captions]
        captions.skipped = [image for image in self.dataset.ids if image not in captions]
        by_cause: dict[str, list[str]] = {}
        for image in captions.failed:
            cause = causes and (causes.get(image) or causes.get(self.look_alikes.first_of[image]))
            by_cause.setdefault(cause or "the model wrote no caption", []).append(image)
        for cause, images in by_cause.items():
            if not captions:
                raise ModelError(f"The model failed on every image. {name_some(images)}: {cause}.")
            warn(f"Skipped {name_some(images, len(images))}: {cause}.")
