"""``tellapart demo``, ``run``, ``sweep``, ``train`` and ``presets``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tellapart.cli.options import (
    ConfigFile,
    Data,
    Device,
    Encoding,
    IdField,
    Images,
    Overrides,
    Plugins,
    Preset,
    ReferenceField,
)
from tellapart.cli.score import Format

Seeds = Annotated[
    int, Option(metavar="N", help="Train each captioner N times, and report the means.")
]


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")] = Path("runs/demo"),
    device: Device = "auto",
) -> None:
    """Run the whole pipeline on generated pictures, with no download.

    \b
    tellapart demo --out runs/demo
    """
    from tellapart.api import train as workflow
    from tellapart.training.experiment import summary

    scores = workflow.demo(out, device=device)
    print(workflow.ABOUT_THE_DATA, end="\n\n")
    print(summary(scores))
    print("\nNext, caption a folder of your own photos:\n  tellapart caption photos/")


def run(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    preset: Preset = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    images: Images = None,
    device: Device = "auto",
    plugin: Plugins = None,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    encoding: Encoding = None,
    seeds: Seeds = 1,
) -> None:
    """Train a baseline and a distinctive captioner, and compare them.

    Called again, it goes on where it stopped, also with more --seeds.

    \b
    tellapart run flickr8k/ --out runs/flickr8k
    tellapart run captions.csv --out runs/shop --set dcr.alpha_r=0.3
    """
    from tellapart.core.config.recipe import parse_overrides

    settings = parse_overrides(overrides or [])  # before the slow imports
    from tellapart.api import train as workflow
    from tellapart.training.experiment import summary

    scores = workflow.run(
        data,
        out,
        preset=preset,
        config=config,
        settings=settings,
        images=images,
        device=device,
        id_field=id_field,
        reference_field=reference_field,
        encoding=encoding,
        seeds=seeds,
    )
    print(summary(scores))


def sweep(
    data: Data,
    table: Annotated[
        str,
        Option(metavar="NAME|FILE", help="dcr-1, dcr-2, dcr-3, dcr-6, csgd-3, csgd-4, or TOML."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    seeds: Seeds = 1,
    overrides: Overrides = None,
    style: Format = "table",
    intervals: Annotated[bool, Option("--intervals", help="Show them also in LaTeX.")] = False,
    images: Images = None,
    device: Device = "auto",
    plugin: Plugins = None,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    encoding: Encoding = None,
) -> None:
    """Train the rows of a table, and print it.

    Called again, it goes on where it stopped, and trains only new or changed rows.

    \b
    tellapart sweep flickr8k/ --table dcr-3 --out runs/dcr --set fit_to_data=true --format latex
    """
    from tellapart.core.config.recipe import parse_overrides

    settings = parse_overrides(overrides or [])  # before the slow imports
    from tellapart.api import train as workflow

    scores = workflow.sweep(
        data,
        out,
        table=table,
        seeds=seeds,
        settings=settings,
        images=images,
        device=device,
        id_field=id_field,
        reference_field=reference_field,
        encoding=encoding,
    )
    print(scores.format(style, intervals=intervals))


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The model folder.")],
    preset: Preset = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    images: Images = None,
    device: Device = "auto",
    plugin: Plugins = None,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    encoding: Encoding = None,
) -> None:
    """Train one captioner.

    Called again, it goes on where it stopped.

    \b
    tellapart train captions.csv --out models/shop
    tellapart train flickr8k/ --out models/tda --preset tda-cs-gd --set fit_to_data=true
    """
    from tellapart.core.config.recipe import parse_overrides

    settings = parse_overrides(overrides or [])  # before the slow imports
    from tellapart.api import train as workflow

    workflow.train(
        data,
        out,
        preset=preset,
        config=config,
        settings=settings,
        images=images,
        device=device,
        id_field=id_field,
        reference_field=reference_field,
        encoding=encoding,
    )
    print(out)


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The preset to print.")] = None,
) -> None:
    """List the recipes, or print all settings of one as TOML.

    \b
    tellapart presets
    tellapart presets updown-scst-dcr > recipe.toml
    """
    from tellapart.api import presets as workflow

    if name is None:
        for preset, description in workflow.presets().items():
            print(f"{preset:22}{description}")
    else:
        print(workflow.preset_toml(name), end="")
