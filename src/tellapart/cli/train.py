from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart.cli.options import ConfigFile, Data, Device, Images, Overrides, Preset


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The model folder.")],
    preset: Preset = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    images: Images = None,
    device: Device = "auto",
) -> None:
    """Train one captioner.

    Called again, it goes on where it stopped.

    \b
    tellapart train captions.csv --out models/shop
    tellapart train flickr8k/ --out models/tda --preset tda-cs-gd --set fit_to_data=true
    """
    from tellapart.config.recipe import parse_overrides

    settings = parse_overrides(overrides or [])
    from tellapart.workflows import train as workflow

    folder = workflow.train(
        data, out, preset=preset, config=config, settings=settings, images=images, device=device
    )
    print(folder)
