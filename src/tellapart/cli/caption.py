import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tellapart.cli.options import Device, Encoding, IdField, Overwrite, Plugins, ReferenceField
from tellapart.core import progress
from tellapart.core.config import CAPTION_MODEL, CHECKER
from tellapart.core.errors import ConfigError, visible

if TYPE_CHECKING:
    from tellapart.captioning.verdicts import Captions, Verdict


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def caption(
    images: Annotated[
        list[Path], Argument(metavar="IMAGES...", help="Image files and folders, or a dataset.")
    ],
    model: Annotated[
        list[str] | None,
        _option(
            "DIR_OR_HUB_ID", f"Default: {CAPTION_MODEL}. Repeat it for an ensemble of your own."
        ),
    ] = None,
    endpoint: Annotated[
        str | None, _option("URL", "A chat server to ask. --model is then its name for a model.")
    ] = None,
    distinct: Annotated[
        float | None, _option("STRENGTH", "0 is the plain caption. Default: 0.5, or the recipe's.")
    ] = None,
    out: Annotated[
        Path | None, _option("FILE", "Write .json (COCO results), .jsonl or .csv.")
    ] = None,
    sidecar: Annotated[
        bool, Option("--sidecar", help="Write each caption beside its image, as .txt.")
    ] = False,
    extension: Annotated[str | None, _option(".EXT", "Sidecars with another extension.")] = None,
    append: Annotated[bool, Option("--append", help="Add to the end of each sidecar.")] = False,
    prepend: Annotated[bool, Option("--prepend", help="Add to the start of each.")] = False,
    xmp: Annotated[bool, Option("--xmp", help="Write descriptions in XMP sidecars.")] = False,
    xmp_name: Annotated[
        str | None, _option("KIND", "stem for a.xmp (the default), or full for a.jpg.xmp.")
    ] = None,
    existing: Annotated[
        Path | None, Option("--from", metavar="TABLE", help="Take the captions that it has.")
    ] = None,
    fill: Annotated[
        Path | None, _option("FILE", "Copy this table to --out, with its captions filled in.")
    ] = None,
    column: Annotated[
        str | None, _option("NAME", "The captions' column, for --fill or --from.")
    ] = None,
    exclude: Annotated[
        list[str] | None, _option("GLOB", "Leave out the images that match. Repeatable.")
    ] = None,
    report: Annotated[Path | None, _option("FILE", "Write an HTML gallery.")] = None,
    check: Annotated[
        bool, Option("--check", help="List existing captions that are untrue, or not distinct.")
    ] = False,
    claims: Annotated[
        bool, Option(help="With --check: ask the models about each sentence, which takes longer.")
    ] = True,
    style: Annotated[
        str | None, _option("NAME", "sentence (the default), alt-text, product, tags or detailed.")
    ] = None,
    context: Annotated[
        Path | None, _option("FILE", "A table of what you know about each image.")
    ] = None,
    context_field: Annotated[
        list[str] | None, _option("NAME", "Its column to use. Default: the title. Repeatable.")
    ] = None,
    language: Annotated[
        str | None, _option("NAME", "Such as German, for a model that can write it.")
    ] = None,
    prompt: Annotated[str | None, _option("TEXT", "What a pretrained model is asked.")] = None,
    max_words: Annotated[
        int | None, _option("N", "Its longest caption. Default: 25, or the style's.")
    ] = None,
    trigger: Annotated[str | None, _option("WORD", "Put this before each caption.")] = None,
    listener: Annotated[
        str | None, _option("DIR_OR_HUB_ID", "The CLIP-like model that chooses captions.")
    ] = None,
    checker: Annotated[
        str | None, _option("DIR_OR_HUB_ID", f"Gives a second opinion. Default: {CHECKER}.")
    ] = None,
    limit: Annotated[
        int | None, _option("N", "Try N images. Their work is kept for the full job.")
    ] = None,
    refresh: Annotated[
        bool, Option("--refresh", help="Ask the models again, and not the cache.")
    ] = False,
    candidates: Annotated[
        bool, Option("--candidates", help="Also print the captions that lost, best first.")
    ] = False,
    beam: Annotated[int | None, _option("N", "The beam of a model that you trained.")] = None,
    split: Annotated[str | None, _option("NAME", "Caption this split of a dataset.")] = None,
    features: Annotated[
        Path | None, _option("PATH", "Bottom-up features, for a model trained on them.")
    ] = None,
    concurrency: Annotated[
        int | None, _option("N", "With --endpoint: requests at a time. Default: 4.")
    ] = None,
    timeout: Annotated[
        float | None, _option("SECONDS", "With --endpoint: the wait for a reply. Default: 600.")
    ] = None,
    request: Annotated[
        list[str] | None, _option("KEY=VALUE", "With --endpoint: a field of each request.")
    ] = None,
    max_side: Annotated[
        int | None, _option("PIXELS", "Scale pictures down to this longer side. Default: 1024.")
    ] = None,
    precision: Annotated[
        str | None, _option("NAME", "float32, bfloat16 or float16. Default: the fastest here.")
    ] = None,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    encoding: Encoding = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    overwrite_sidecars: Annotated[
        bool, Option("--overwrite-sidecars", help="Write sidecars, also over those that exist.")
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Caption images truly, and so that look-alikes get different captions.

    Called again, it goes on where it stopped.

    \b
    tellapart caption photos/
    tellapart caption photos/ --sidecar --trigger ohwx
    tellapart caption photos/ --style alt-text
    tellapart caption photos/ --from corrected.csv --xmp --overwrite-sidecars
    tellapart caption photos/ --check
    tellapart caption photos/ --endpoint http://localhost:11434/v1 --model qwen2.5vl
    tellapart caption flickr8k/ --split test --model runs/flickr8k --out results.json
    """
    # oneDNN keeps a kernel for each size of batch, and its default of 1,024 takes 0.8 GB.
    for cache in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(cache, "128")
    from tellapart.api.caption_job import CaptionJob
    from tellapart.captioning.options import CaptionOptions
    from tellapart.captioning.outputs.options import OutputOptions
    from tellapart.data import Reading
    from tellapart.data.selecting import Selection

    if not (check or claims):
        raise ConfigError("--no-claims goes with --check. For unchecked captions: --distinct 0.")
    has_text_files = sidecar or append or prepend or (overwrite_sidecars and not xmp)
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
        request=dict(map(_field, request)) if request else None,
        max_side=max_side,
        precision=precision,
    )
    outputs = OutputOptions(
        out=out,
        report=report,
        sidecar=".txt" if has_text_files and extension is None else extension,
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
    selection = Selection(images, split, exclude or ())
    reading = Reading(id_field, reference_field, encoding=encoding)
    job = CaptionJob(
        selection, model or (), options, outputs, reading, device, trigger, context_field or ()
    )
    captions = job.check(claims) if check else job.caption()
    _print_captions(captions, only_doubtful=check, with_candidates=candidates)
    if summary := _summary(list(captions.verdicts.values()), len(captions.skipped)):
        progress.note(summary)
    if command := job.review_command():
        is_stored = check or out or outputs.has_sidecars
        progress.note(f"To correct them{'' if is_stored else ', add --sidecar, then'}: {command}")
    if captions.failed:
        raise Exit(1)


def _print_captions(captions: "Captions", *, only_doubtful: bool, with_candidates: bool) -> None:
    names, verdicts = list(captions), captions.verdicts
    if only_doubtful:
        names = [n for n in names if verdicts[n].is_doubtful or not verdicts[n].tells_apart]
        names.sort(key=lambda name: verdicts[name].confidence or 0)
    for name in names:
        _print_row(name, captions[name], str(verdicts.get(name, "not checked")))
        for loser in captions.candidates[name][1:] if with_candidates else ():
            _print_row(name, loser, "not chosen")


def _field(pair: str) -> tuple[str, object]:
    """A value is JSON where it can be, and else text."""
    key, has_value, value = pair.partition("=")
    if not (key and has_value):
        raise ConfigError(f"--request takes KEY=VALUE, not {pair!r}.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


def _summary(verdicts: Sequence["Verdict"], skipped: int) -> str:
    apart = sum(verdict.tells_apart for verdict in verdicts)
    doubted = sum(verdict.is_doubtful for verdict in verdicts)
    parts = {
        f"{apart:,} of {len(verdicts):,} captions tell their image apart.": len(verdicts) > 1,
        f"{doubted:,} may be false, and deserve{'s' if doubted == 1 else ''} a look.": doubted > 0,
        f"Skipped {skipped:,} image{'' if skipped == 1 else 's'}.": skipped > 0,
    }
    return " ".join(part for part, applies in parts.items() if applies)


def _print_row(*cells: str) -> None:
    print(*map(visible, cells), sep="\t")
