"""`tellapart caption`: captions that tell the images of a folder, or of a dataset, apart."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tellapart.api.caption_job import CaptionJob
from tellapart.captioning.backends.selection import Model
from tellapart.captioning.backends.served import Function
from tellapart.captioning.options import CaptionOptions
from tellapart.captioning.outputs.options import OutputOptions
from tellapart.captioning.verdicts import Captions
from tellapart.core.errors import ConfigError
from tellapart.core.storage import StrPath
from tellapart.data import Reading
from tellapart.data.selecting import Selection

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
    context_field: str | Sequence[str] | None = None,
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
    xmp_name: str | None = None,
    existing: StrPath | None = None,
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
    ``sidecar`` is an extension, such as ".txt", and ``xmp`` writes XMP sidecars, named by
    ``xmp_name``. An image keeps the caption that it has there, unless ``overwrite_sidecars``;
    ``overwrite`` is only for ``out`` and ``report``. ``append`` and ``prepend`` add to the text
    files. ``existing`` is a table of captions to keep; where that leaves a model nothing to do,
    there are no verdicts. ``fill`` is a table of yours, which is copied to ``out`` with its
    ``column`` filled. Images that match a glob of ``exclude`` are left out.
    """
    options = CaptionOptions(
        distinct=distinct,
        prompt=prompt,
        max_words=max_words,
        style=style,
        context=context,
        language=language,
        beam=beam,
        features=features,
        listener=listener,
        checker=checker,
        limit=limit,
        refresh=refresh,
        endpoint=endpoint,
        concurrency=concurrency,
        timeout=timeout,
        request=request,
        max_side=max_side,
        precision=precision,
    )
    outputs = OutputOptions(
        out=out,
        report=report,
        sidecar=sidecar,
        xmp=xmp,
        xmp_name=xmp_name,
        existing=existing,
        fill=fill,
        column=column,
        append=append,
        prepend=prepend,
        overwrite=overwrite,
        overwrite_sidecars=overwrite_sidecars,
    )
    selection = _selection(images, split, exclude)
    reading = Reading(id_field, reference_field, encoding=encoding)
    fields = _as_list(context_field)
    return CaptionJob(
        selection, _models(model), options, outputs, reading, device, trigger, fields
    ).caption()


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
    xmp: bool = False,
    existing: StrPath | None = None,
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
) -> Captions:
    """The captions that the images already have, each with its verdict.

    They come from the files with the extension ``sidecar``, from ``xmp`` or the table ``existing``,
    or else from wherever they are. Of a dataset's captions for an image, the first is checked. With
    ``claims``, ``model`` and ``checker`` are asked about each sentence, for its confidence.
    """
    options = CaptionOptions(
        listener=listener,
        checker=checker,
        limit=limit,
        refresh=refresh,
        endpoint=endpoint,
        concurrency=concurrency,
        timeout=timeout,
        request=request,
        max_side=max_side,
        precision=precision,
    )
    outputs = OutputOptions(
        out, report, sidecar, xmp, existing=existing, column=column, overwrite=overwrite
    )
    selection = _selection(images, split, exclude)
    reading = Reading(id_field, reference_field, encoding=encoding)
    return CaptionJob(selection, _models(model), options, outputs, reading, device).check(claims)


def _selection(images: Paths, split: str | None, exclude: str | Sequence[str] | None) -> Selection:
    return Selection(list(map(Path, _as_names(images, "image"))), split, _as_list(exclude))


def _models(model: Paths | Function | None) -> Sequence[Model]:
    if model is None:
        return []
    return [model] if callable(model) else _as_names(model, "model")


def _as_names(paths: Paths, kind: str) -> list[str]:
    if not (names := _as_list(paths)):
        raise ConfigError(f"Give at least one {kind}.")
    return names


def _as_list(names: Paths | None) -> list[str]:
    listed = [names] if isinstance(names, str | os.PathLike) else names or ()
    return [os.fspath(name) for name in listed]
