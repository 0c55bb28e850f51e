"""`tellapart caption`: captions that tell the images of a folder, or of a dataset, apart."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tellapart import progress
from tellapart.compute import processes
from tellapart.compute.devices import choose_device
from tellapart.config import SMOLVLM
from tellapart.data import Dataset, Example, locate_images, read_dataset
from tellapart.data.images import find_images
from tellapart.data.sidecar_files import Sidecars
from tellapart.decoding.look_alikes import LookAlikes
from tellapart.decoding.rerank import audit, distinctive_captions
from tellapart.decoding.verdicts import Captions
from tellapart.errors import ConfigError, DataError, name_some, warn
from tellapart.similar import SimilarSets
from tellapart.storage import StrPath, refuse_to_overwrite
from tellapart.workflows.caption_models import clip_like, open_models
from tellapart.workflows.caption_tables import check_table, write_table
from tellapart.workflows.features import image_paths
from tellapart.workflows.report import write_caption_report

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
    outputs = _Outputs.checked(out, report, overwrite)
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
    cast = models.cast(dataset, listener)
    prefix = f"{' '.join(trigger.split())}, " if trigger and trigger.strip() else ""
    captions = distinctive_captions(
        cast.speaker,
        cast.listener,
        cast.folder,
        models.distinct if distinct is None else distinct,
        {image: text.removeprefix(prefix) for image, text in kept.items()},
    )
    captions.update({image: kept.get(image, prefix + text) for image, text in captions.items()})
    if sidecars:
        processes.on_first(lambda: _write_sidecars(sidecars, captions, overwrite_sidecars))
    outputs.write(captions, dataset, cast.folder)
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
    outputs = _Outputs.checked(out, report, overwrite)
    dataset = _listed(images, split, need_files=True, is_dataset=sidecar is None)
    if sidecar is None:
        given = {e.id: e.captions[0] for e in dataset.examples if e.captions}
    else:
        given = Sidecars.beside(image_paths(dataset), sidecar).read()
    if not any(given.values()):
        raise DataError(f"No image of {dataset.source} has a caption to check.")
    if bare := [image for image in dataset.ids if not given.get(image)]:
        warn(f"These images have no caption to check: {name_some(bare)}.")
    hearer, heard = clip_like(listener, dataset, choose_device(device))
    folder = LookAlikes(list(heard.keys), hearer.embed_images(heard))
    captions = audit(hearer, folder, {i: given[i] for i in folder.images if given.get(i)})
    outputs.write(captions, dataset, folder)
    return captions


@dataclass(frozen=True)
class _Outputs:
    table: Path | None
    report: Path | None

    @classmethod
    def checked(cls, out: StrPath | None, report: StrPath | None, overwrite: bool) -> "_Outputs":
        if out is not None:
            check_table(Path(out), overwrite)
        if report is not None:
            refuse_to_overwrite(Path(report), overwrite)
        return cls(*(None if path is None else Path(path) for path in (out, report)))

    def write(self, captions: Captions, dataset: Dataset, folder: LookAlikes) -> None:
        if not processes.is_first():
            return
        if self.table:
            write_table(self.table, captions, image_paths(dataset))
        if self.report:
            sets = {image: folder.nearest[first] for image, first in folder.first_of.items()}
            similar = SimilarSets(sets, "image")
            write_caption_report(self.report, image_paths(dataset), captions, similar)


def _write_sidecars(sidecars: Sidecars, captions: Mapping[str, str], overwrite: bool) -> None:
    written = sidecars.write(captions, overwrite)
    kept = len(captions) - written
    rest = f", and kept {kept:,} that existed (see --overwrite-sidecars)" if kept else ""
    progress.note(f"Wrote {written:,} sidecar{'' if written == 1 else 's'}{rest}.")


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
