"""``tellapart report``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart import progress
from tellapart.cli.options import (
    Data,
    Device,
    Images,
    Judge,
    Overwrite,
    Plugins,
    Results,
    Similar,
    Split,
    Subset,
)
from tellapart.workflows import called_with


def report(
    data: Data,
    results: Results,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")],
    similar: Similar = None,
    split: Split = None,
    subset: Subset = False,
    images: Images = None,
    metrics: Annotated[
        str | None, Option(metavar="A,B", help="As for score; CIDEr and CIDErBtw are always there.")
    ] = None,
    judge: Judge = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Show N random sets. Fewer get sharper pictures.")
    ] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write one HTML file with scores, charts and a gallery of look-alike images.

    \b
    tellapart report flickr8k/ baseline.json mine.json --out report.html
    """
    from tellapart.workflows import report as workflow

    called_with(workflow.make_report, locals())
    progress.note(f"Wrote {out}. Open it in a browser.")
