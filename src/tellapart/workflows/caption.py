"""`tellapart caption`: captions for new images, or for a split of a dataset."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import torch

from tellapart.captioners.folder import TrainedModel
from tellapart.data import Dataset, Example, locate_images, read_dataset
from tellapart.data.images import find_images
from tellapart.decoding.captions import beam_captions
from tellapart.errors import ConfigError
from tellapart.listeners.similarity import feature_cosines
from tellapart.similar import nearest
from tellapart.storage import StrPath, refuse_to_overwrite
from tellapart.vision.bottom_up import import_features
from tellapart.vision.devices import choose_device
from tellapart.vision.encoders import IMPORTED
from tellapart.vision.features import Features, encode_images
from tellapart.workflows.features import image_paths
from tellapart.workflows.report import write_caption_report

Paths = StrPath | Sequence[StrPath]

DATASET_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt")
WIDEST_BEAM = 100
LOOK_ALIKES = 3


def caption(
    images: Paths,
    model: Paths,
    *,
    beam: int | None = None,
    split: str | None = None,
    features: StrPath | None = None,
    report: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, str]:
    """A caption for each image, by name.

    ``images`` are files and folders. They may start with a dataset, whose ids are then used; a
    second path is the folder of its images. Several models act as an ensemble. ``report`` names
    an HTML file to write, which shows each caption beside those of its look-alikes.
    """
    beams = caption_beams(
        images,
        model,
        beam=beam,
        split=split,
        features=features,
        report=report,
        device=device,
        overwrite=overwrite,
    )
    return {name: captions[0] for name, captions in beams.items()}


def caption_beams(
    images: Paths,
    model: Paths,
    *,
    beam: int | None = None,
    split: str | None = None,
    features: StrPath | None = None,
    report: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, list[str]]:
    """As `caption`, with all ``beam`` captions of each image, best first."""
    if beam is not None and not 1 <= beam <= WIDEST_BEAM:
        raise ConfigError(f"The beam must be from 1 to {WIDEST_BEAM}, not {beam}.")
    if report is not None:
        refuse_to_overwrite(Path(report), overwrite)
    where = choose_device(device)
    models = [TrainedModel.load(folder, where) for folder in _as_paths(model, "model")]
    read_pixels = [member.encoder.name != IMPORTED for member in models]
    if features is not None and all(read_pixels):
        raise ConfigError("This model reads the images themselves, so leave out --features.")
    dataset = _images_to_caption(images, split, need_files=any(read_pixels))
    encoded = [_features_for(member, dataset, features, where) for member in models]
    common = [image for image in dataset.ids if all(image in own.keys for own in encoded)]
    width = beam or models[0].config.decoding.beam
    encoded = [own.select(common) for own in encoded]
    beams = beam_captions(models, encoded, width)
    if report is not None:
        k = min(LOOK_ALIKES, len(common) - 1)
        similar = nearest(common, feature_cosines(encoded[0]), k, "image") if k else None
        best = {name: captions[0] for name, captions in beams.items()}
        write_caption_report(Path(report), image_paths(dataset), best, similar)
    return beams


def _images_to_caption(images: Paths, split: str | None, need_files: bool) -> Dataset:
    first, *others = paths = _as_paths(images, "image")
    if split is None and not (first.is_file() and first.suffix.lower() in DATASET_SUFFIXES):
        found = find_images(paths).items()
        return Dataset(tuple(Example(name, (), name, path) for name, path in found), str(first))
    if len(others) > 1:
        raise ConfigError(f"After the dataset {first}, give at most the one folder of its images.")
    dataset = read_dataset(first)
    chosen = dataset if split is None else dataset.split(split)
    return locate_images(chosen, others[0] if others else None, required=need_files)


def _features_for(
    model: TrainedModel, dataset: Dataset, file: StrPath | None, device: torch.device
) -> Features:
    if model.encoder.name != IMPORTED:
        return encode_images(image_paths(dataset), model.encoder, device)
    if file is None:
        raise ConfigError(
            f"This model was trained on the features in {model.config.features.file}, and cannot "
            "read pixels. Name these images' features with --features."
        )
    features = import_features(Path(file), dataset.examples, device)
    width = features.batch([0]).pooled.shape[-1]
    if width != model.captioner.sizes.pooled:
        raise ConfigError(
            f"The features in {file} are {width} wide, and the model needs "
            f"{model.captioner.sizes.pooled}."
        )
    return features


def _as_paths(paths: Paths, kind: str) -> list[Path]:
    listed = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
    if not listed:
        raise ConfigError(f"Give at least one {kind}.")
    return listed
