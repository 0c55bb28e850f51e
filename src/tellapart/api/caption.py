"""`tellapart caption`: captions that tell the images of a folder, or of a dataset, apart."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tellapart.api import called_with
from tellapart.captioning.backends.selection import Model
from tellapart.captioning.backends.served import Function
from tellapart.captioning.context import read_context
from tellapart.captioning.opening import caption_folder, check_folder
from tellapart.captioning.options import CaptionOptions
from tellapart.captioning.outputs.overwrite_guard import check_table
from tellapart.captioning.outputs.writing import OutputOptions, Outputs
from tellapart.captioning.verdicts import Captions
from tellapart.core.config import CAPTION_MODEL
from tellapart.core.errors import ConfigError, DataError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data import DATASET_SUFFIXES, Dataset, Example, Reading, locate_images, read_dataset
from tellapart.data.files import walk
from tellapart.data.images import find_images
from tellapart.data.names import folded, is_image_name
from tellapart.data.stores import TextSidecars
from tellapart.models.devices import choose_device
from tellapart.models.features.datasets import image_paths
from tellapart.models.machines import check_same, check_shared

Paths = StrPath | Sequence[StrPath]


def caption(
    images: Paths,
    model: Paths | Function | None = None,
    *,
    distinct: float | None = None,
    listener: str | None = None,
    checker: str | None = None,
    limit: int | None = None,
    refresh: bool = False,
    prompt: str | None = None,
    max_words: int | None = None,
    style: str | None = None,
    context: StrPath | None = None,
    language: str | None = None,
    trigger: str | None = None,
    beam: int | None = None,
    split: str | None = None,
    exclude: str | Sequence[str] | None = None,
    features: StrPath | None = None,
    out: StrPath | None = None,
    sidecar: str | None = None,
    append: bool = False,
    prepend: bool = False,
    xmp: bool = False,
    fill: StrPath | None = None,
    column: str | None = None,
    report: StrPath | None = None,
    endpoint: str | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    request: Mapping[str, Any] | None = None,
    max_side: int | None = None,
    precision: str | None = None,
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
    overwrite_sidecars: bool = False,
) -> Captions:
    """A caption for each image, by name: true, and then different from its look-alikes'.

    ``images`` are files and folders. They may start with a dataset, whose ids are then used; a
    second path is the folder of its images. ``model`` is a hub id or a folder; several of our own
    act as an ensemble. ``distinct`` is the strength, and 0 gives the model's plain caption.
    ``style`` is "sentence", "alt-text", "product", "tags" or "detailed". ``context`` is a table of
    what is known about each image, which is taken as given. ``checker`` is the model that gives a
    second opinion on each sentence. ``limit`` tries so many images, and ``refresh`` asks the models
    again for what is cached.
    With ``endpoint``, the address of a chat server, ``model`` is that server's name for one. It may
    also be a function from a PIL image and a prompt to text. ``language`` is a name, as "German".
    ``sidecar`` is an extension, such as ".txt". Without ``overwrite_sidecars``, an image that has
    such a file keeps it as its caption; ``overwrite`` is only for ``out`` and ``report``.
    ``append`` and ``prepend`` add to those files instead. ``xmp`` writes XMP sidecars. ``fill`` is
    a table of yours, which is copied to ``out`` with its ``column`` of captions filled. Images that
    match a glob of ``exclude`` are neither captioned nor look-alikes.
    """
    options, reading = called_with(CaptionOptions, locals()), called_with(Reading, locals())
    output_options = called_with(OutputOptions, locals())
    need_files = not features or bool(sidecar or xmp or listener)
    dataset, unlisted = _listed(images, split, exclude, reading, need_files=need_files)
    outputs = Outputs(
        output_options, dataset, [images, model, listener, features, context], reading
    )
    kept = outputs.kept
    check_same(dataset, given=kept)
    check_shared()
    if out is not None and not overwrite_sidecars:
        check_table(Path(out), map(Path, _as_names(images, "image")), kept)
    known = {} if context is None else read_context(context, dataset, reading)
    models = _as_models(model, endpoint)
    prefix = f"{' '.join(trigger.split())}, " if trigger and trigger.strip() else ""
    given = {image: text.removeprefix(prefix) for image, text in kept.items()}
    captions, look_alikes = caption_folder(
        dataset, models, options, choose_device(device), given, known
    )
    captions.update({image: kept.get(image, prefix + text) for image, text in captions.items()})
    captions.skipped = [*captions.skipped, *unlisted]
    outputs.write(captions, look_alikes)
    return captions


def check_captions(
    images: Paths,
    *,
    model: StrPath | Function | None = None,
    claims: bool = True,
    listener: str | None = None,
    checker: str | None = None,
    limit: int | None = None,
    refresh: bool = False,
    split: str | None = None,
    exclude: str | Sequence[str] | None = None,
    out: StrPath | None = None,
    sidecar: str | None = None,
    report: StrPath | None = None,
    endpoint: str | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    request: Mapping[str, Any] | None = None,
    max_side: int | None = None,
    precision: str | None = None,
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Captions:
    """The captions that the images already have, each with its verdict.

    They come from the files with the extension ``sidecar``, or else from a dataset in any layout.
    Of several captions for an image, the first is checked. With ``claims``, ``model`` and
    ``checker`` are asked about each sentence, and the verdict has the caption's confidence.
    """
    options, reading = called_with(CaptionOptions, locals()), called_with(Reading, locals())
    dataset, unlisted = _listed(
        images, split, exclude, reading, need_files=True, is_dataset=sidecar is None
    )
    outputs = Outputs(
        OutputOptions(out, report, overwrite=overwrite), dataset, [images, model, listener], reading
    )
    if sidecar is None:
        given = {e.id: e.captions[0] for e in dataset.examples if e.captions}
    else:
        given = TextSidecars.beside(image_paths(dataset), sidecar, encoding).read()
    check_same(dataset, given=given)
    check_shared()
    if not any(given.values()):
        raise DataError(f"No image of {dataset.source} has a caption to check.")
    if bare := [image for image in dataset.ids if not given.get(image)]:
        warn(f"These images have no caption to check: {name_some(bare)}.")
    if out is not None:
        check_table(Path(out), map(Path, _as_names(images, "image")), given)
    asked = _as_models(model, endpoint)[0] if claims else None
    captions, look_alikes = check_folder(dataset, given, asked, options, choose_device(device))
    captions.skipped = [*captions.skipped, *unlisted]
    outputs.write(captions, look_alikes)
    return captions


def _listed(
    images: Paths,
    split: str | None,
    exclude: str | Sequence[str] | None,
    reading: Reading,
    *,
    need_files: bool,
    is_dataset: bool = False,
) -> tuple[Dataset, list[str]]:
    """The images that were found, and the names of those that were not."""
    first, *others = paths = list(map(Path, _as_names(images, "image")))
    if not (is_dataset or split is not None or _is_a_dataset(first)):
        found = find_images(paths)
        examples = tuple(Example(name, (), name, path) for name, path in found.items())
        dataset = _without(Dataset(examples, str(first)), exclude)
        return dataset, list(map(str, found.skipped))
    if len(others) > 1:
        raise ConfigError(f"After the dataset {first}, give at most the one folder of its images.")
    dataset = read_dataset(first, reading)
    chosen = _without(dataset if split is None else dataset.split(split), exclude)
    located = locate_images(chosen, others[0] if others else None, required=need_files)
    return located, sorted({*chosen.ids} - {*located.ids})


def _without(dataset: Dataset, exclude: str | Sequence[str] | None) -> Dataset:
    """A glob may match the end of an image's path, or a folder that holds it, in any case."""
    kept = dataset.examples
    for glob in [exclude] if isinstance(exclude, str) else exclude or ():
        pattern, dropped = f"*/{folded(glob).strip('/')}/*", set()
        for example in dataset.examples:
            name = example.file_name or example.id
            spellings = name, f"{dataset.source}/{name}" if "/" in glob.strip("/") else name
            if any(fnmatchcase(f"/{folded(path)}/", pattern) for path in spellings):
                dropped.add(example.id)
        if not dropped:
            warn(f"--exclude {glob!r} matches no image.")
        kept = tuple(example for example in kept if example.id not in dropped)
    if not kept:
        raise DataError(f"--exclude leaves no image of {dataset.source}.")
    return replace(dataset, examples=kept)


def _is_a_dataset(path: Path) -> bool:
    """A file of captions, or a folder whose images are all packed in shards."""
    if not path.is_dir():
        return path.is_file() and path.suffix.lower() in DATASET_SUFFIXES
    has_images = any(map(is_image_name, walk(path)))
    return not has_images and any(
        name.lower().endswith((".parquet", ".tar")) for name in walk(path)
    )


def _as_models(model: Paths | Function | None, endpoint: str | None) -> Sequence[Model]:
    if model is None and endpoint is not None:
        raise ConfigError("With --endpoint, give --model: the name that the server has for it.")
    model = CAPTION_MODEL if model is None else model
    return [model] if callable(model) else _as_names(model, "model")


def _as_names(paths: Paths, kind: str) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ConfigError(f"Give at least one {kind}.")
    return [os.fspath(path) for path in listed]
