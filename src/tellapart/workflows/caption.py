"""`tellapart caption`: captions that tell the images of a folder, or of a dataset, apart."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from tellapart.captioning.choosing import audit, distinctive_captions
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.models import clip_like, open_models
from tellapart.captioning.outputs import Outputs, write_sidecars
from tellapart.captioning.verdicts import Captions
from tellapart.compute import processes
from tellapart.compute.devices import choose_device
from tellapart.config import SMOLVLM
from tellapart.data import Dataset, Example, locate_images, read_dataset
from tellapart.data.images import find_images
from tellapart.data.sidecar_files import Sidecars
from tellapart.errors import ConfigError, DataError, name_some, warn
from tellapart.features.datasets import image_paths
from tellapart.storage import StrPath

Paths = StrPath | Sequence[StrPath]

DATASET_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt")


def caption(
    images: Paths,
    model: Paths = SMOLVLM,
    *,
    distinct: float | None = None,
    listener: str | None = None,
    prompt: str | None = None,
    max_words: int | None = None,
    trigger: str | None = None,
    beam: int | None = None,
    split: str | None = None,
    features: StrPath | None = None,
    out: StrPath | None = None,
    sidecar: str | None = None,
    report: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
    overwrite_sidecars: bool = False,
) -> Captions:
    """A caption for each image, by name, chosen to tell it from its look-alikes.

    ``images`` are files and folders. They may start with a dataset, whose ids are then used; a
    second path is the folder of its images. ``model`` is a hub id or a folder; several of our own
    act as an ensemble. ``distinct`` is the strength, and 0 gives the model's plain caption.
    ``sidecar`` is an extension, such as ".txt". Without ``overwrite_sidecars``, an image that has
    such a file keeps it as its caption; ``overwrite`` is only for ``out`` and ``report``.
    """
    if distinct is not None and not (math.isfinite(distinct) and distinct >= 0):
        raise ConfigError(f"--distinct must be 0 or more, not {distinct}.")
    outputs = Outputs.checked(out, report, overwrite)
    dataset = _listed(images, split, need_files=not features or bool(sidecar or listener))
    sidecars = None if sidecar is None else Sidecars.beside(image_paths(dataset), sidecar)
    kept = sidecars.read() if sidecars and not overwrite_sidecars else {}
    if empty := [image for image, text in kept.items() if not text]:
        warn(f"The sidecars of {name_some(empty)} are empty, and stay so until you delete them.")
        kept = {image: text for image, text in kept.items() if text}
    models = open_models(
        _as_names(model, "model"),
        choose_device(device),
        prompt=prompt,
        max_words=max_words,
        beam=beam,
        features=features,
    )
    ready = models.ready_for(dataset, listener)
    prefix = f"{' '.join(trigger.split())}, " if trigger and trigger.strip() else ""
    captions = distinctive_captions(
        ready.speaker,
        ready.listener,
        ready.look_alikes,
        models.distinct if distinct is None else distinct,
        {image: text.removeprefix(prefix) for image, text in kept.items()},
    )
    captions.update({image: kept.get(image, prefix + text) for image, text in captions.items()})
    if sidecars:
        processes.on_first(lambda: write_sidecars(sidecars, captions, overwrite_sidecars))
    outputs.write(captions, dataset, ready.look_alikes)
    return captions


def check_captions(
    images: Paths,
    *,
    listener: str | None = None,
    split: str | None = None,
    out: StrPath | None = None,
    sidecar: str | None = None,
    report: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Captions:
    """The captions that the images already have, each with its verdict.

    They come from the files with the extension ``sidecar``, or else from a dataset in any layout.
    Of several captions for an image, the first is checked.
    """
    outputs = Outputs.checked(out, report, overwrite)
    dataset = _listed(images, split, need_files=True, is_dataset=sidecar is None)
    if sidecar is None:
        given = {e.id: e.captions[0] for e in dataset.examples if e.captions}
    else:
        given = Sidecars.beside(image_paths(dataset), sidecar).read()
    if not any(given.values()):
        raise DataError(f"No image of {dataset.source} has a caption to check.")
    if bare := [image for image in dataset.ids if not given.get(image)]:
        warn(f"These images have no caption to check: {name_some(bare)}.")
    model, features = clip_like(listener, dataset, choose_device(device))
    look_alikes = LookAlikes(list(features.keys), model.embed_images(features))
    captions = audit(model, look_alikes, {i: given[i] for i in look_alikes.images if given.get(i)})
    outputs.write(captions, dataset, look_alikes)
    return captions


def _listed(
    images: Paths, split: str | None, *, need_files: bool, is_dataset: bool = False
) -> Dataset:
    first, *others = paths = list(map(Path, _as_names(images, "image")))
    is_dataset |= split is not None or (
        first.is_file() and first.suffix.lower() in DATASET_SUFFIXES
    )
    if not is_dataset:
        found = find_images(paths).items()
        return Dataset(tuple(Example(name, (), name, path) for name, path in found), str(first))
    if len(others) > 1:
        raise ConfigError(f"After the dataset {first}, give at most the one folder of its images.")
    dataset = read_dataset(first)
    chosen = dataset if split is None else dataset.split(split)
    return locate_images(chosen, others[0] if others else None, required=need_files)


def _as_names(paths: Paths, kind: str) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ConfigError(f"Give at least one {kind}.")
    return [os.fspath(path) for path in listed]
