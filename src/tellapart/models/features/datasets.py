"""The features of a dataset's images, by its settings or by a given encoder."""

from dataclasses import replace
from pathlib import Path

import torch

from tellapart.core.config.schema import Config, FeaturesConfig
from tellapart.core.errors import DataError, name_some
from tellapart.core.storage import StrPath
from tellapart.data import Dataset, locate_images
from tellapart.models.features.encoders import EncoderSpec
from tellapart.models.features.images import Features, encode_images
from tellapart.models.features.imported import import_features


def with_images(dataset: Dataset, images: StrPath | None, config: FeaturesConfig) -> Dataset:
    """Find the image files. With features from a file, they are welcome but not needed."""
    folder = None if images is None else Path(images)
    return locate_images(dataset, folder, required=not config.file)


def with_features(
    dataset: Dataset, config: Config, device: torch.device
) -> tuple[Dataset, Features]:
    """The images that have features, and those features."""
    if config.features.file:
        features = import_features(Path(config.features.file), dataset.examples, device)
    else:
        encoder = EncoderSpec.find(config.features.encoder, config.features.grid)
        if config.features.detector:
            encoder = encoder.with_detector(config.features.detector)
        features = encode_images(image_paths(dataset), encoder, device, config.precision)
    usable = tuple(example for example in dataset.examples if example.id in features.keys)
    return replace(dataset, examples=usable), features


def features_of_all(
    dataset: Dataset, encoder: EncoderSpec, device: torch.device, precision: str = "auto"
) -> Features:
    """For comparisons, where leaving an image out would change the result."""
    features = encode_images(image_paths(dataset), encoder, device, precision)
    if missing := [image for image in dataset.ids if image not in features.keys]:
        raise DataError(
            f"{encoder.name} needs every image of {dataset.source}, and these are missing or "
            f"unreadable: {name_some(missing)}. Name their folder with --images."
        )
    return features


def image_paths(dataset: Dataset) -> dict[str, Path]:
    return {example.id: example.path for example in dataset.examples if example.path}
