import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tellapart import progress
from tellapart.cli.options import Device, Overwrite, Plugins
from tellapart.config import SMOLVLM
from tellapart.errors import ConfigError

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def caption(
    images: Annotated[
        list[Path], Argument(metavar="IMAGES...", help="Image files and folders, or a dataset.")
    ],
    model: Annotated[
        list[str] | None,
        _option("DIR_OR_HUB_ID", f"Default: {SMOLVLM}. Repeat it for an ensemble of your own."),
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
    report: Annotated[Path | None, _option("FILE", "Write an HTML gallery.")] = None,
    check: Annotated[
        bool, Option("--check", help="List existing captions that fit another image as well.")
    ] = False,
    prompt: Annotated[str | None, _option("TEXT", "What a pretrained model is asked.")] = None,
    max_words: Annotated[int | None, _option("N", "Its longest caption. Default: 25.")] = None,
    trigger: Annotated[str | None, _option("WORD", "Put this before each caption.")] = None,
    listener: Annotated[
        str | None, _option("DIR_OR_HUB_ID", "The CLIP-like model that chooses captions.")
    ] = None,
    candidates: Annotated[
        bool, Option("--candidates", help="Also print the captions that lost, best first.")
    ] = False,
    beam: Annotated[int | None, _option("N", "The beam of a model that you trained.")] = None,
    split: Annotated[str | None, _option("NAME", "Caption this split of a dataset.")] = None,
    features: Annotated[
        Path | None, _option("PATH", "Bottom-up features, for a model trained on them.")
    ] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    overwrite_sidecars: Annotated[
        bool, Option("--overwrite-sidecars", help="Write sidecars, also over those that exist.")
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Caption images so that look-alikes get different captions.

    Called again, it goes on where it stopped.

    \b
    tellapart caption photos/
    tellapart caption photos/ --sidecar --trigger ohwx
    tellapart caption photos/ --check
    tellapart caption flickr8k/ --split test --model runs/flickr8k --out results.json
    """
    writing: dict[str, Any] = {
        "distinct": distinct,
        "prompt": prompt,
        "max_words": max_words,
        "trigger": trigger,
        "beam": beam,
        "features": features,
        "overwrite_sidecars": overwrite_sidecars or None,
    }
    writing = {name: value for name, value in writing.items() if value is not None}
    idle = [*writing, *(["model"] if model else [])]
    if check and idle:
        raise ConfigError(f"--check writes no captions. Leave out --{idle[0].replace('_', '-')}.")
    shared: dict[str, Any] = {
        "listener": listener,
        "split": split,
        "out": out,
        "sidecar": ".txt" if (sidecar or overwrite_sidecars) and extension is None else extension,
        "report": report,
        "device": device,
        "overwrite": overwrite,
    }
    from tellapart.workflows import caption as workflow

    if check:
        captions = workflow.check_captions(images, **shared)
    else:
        captions = workflow.caption(images, model or SMOLVLM, **writing, **shared)
    for name, text in captions.items():
        if not (check and captions.verdicts[name].tells_apart):
            _print_row(name, text, str(captions.verdicts[name]))
        for loser in captions.candidates[name][1:] if candidates else ():
            _print_row(name, loser, "not chosen")
    if len(captions) > 1:
        apart = sum(verdict.tells_apart for verdict in captions.verdicts.values())
        progress.note(f"{apart:,} of {len(captions):,} captions tell their image apart.")


def _print_row(*cells: str) -> None:
    # Names and captions may hold tabs, line breaks or a terminal's escape codes.
    print(*(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell) for cell in cells), sep="\t")
