from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart.cli.options import ConfigFile, Data, Device, Images, Overrides, Preset


def run(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    preset: Preset = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    images: Images = None,
    device: Device = "auto",
) -> None:
    """Train a baseline and a distinctive captioner, and compare them.

    Called again, it goes on where it stopped.

    \b
    tellapart run flickr8k/ --out runs/flickr8k
    tellapart run captions.csv --out runs/shop --set dcr.alpha_r=0.3
    """
    from tellapart.config.recipe import parse_overrides

    settings = parse_overrides(overrides or [])
    from tellapart.workflows import run as workflow

    scores = workflow.run(
        data, out, preset=preset, config=config, settings=settings, images=images, device=device
    )
    print(workflow.summary(scores))
