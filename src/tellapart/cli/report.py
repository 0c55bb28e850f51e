"""``tellapart report``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart.api import called_with
from tellapart.cli.options import (
    Data,
    Device,
    Encoding,
    IdField,
    Images,
    Judge,
    Overwrite,
    Plugins,
    ReferenceField,
    ResultField,
    Similar,
    Split,
    Subset,
)
from tellapart.cli.score import MaybeResults, NoReferences, Objects, StripTags, Synonyms
from tellapart.core import progress


def report(
    data: Data,
    results: MaybeResults = None,
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")],
    similar: Similar = None,
    split: Split = None,
    subset: Subset = False,
    images: Images = None,
    metrics: Annotated[
        str | None, Option(metavar="A,B", help="As for score. The CIDEr measures always stay.")
    ] = None,
    judge: Judge = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Show N random sets. Fewer get sharper pictures.")
    ] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    no_references: NoReferences = False,
    objects: Objects = None,
    synonyms: Synonyms = None,
    strip_tags: StripTags = True,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    result_field: ResultField = None,
    encoding: Encoding = None,
) -> None:
    """Write one HTML file with scores, charts and a gallery of look-alike images.

    \b
    tellapart report flickr8k/ baseline.json mine.json --out report.html
    tellapart report --no-references a.json b.json --images photos/ --out report.html
    """
    from tellapart.api import report as workflow

    called_with(workflow.make_report, locals(), results=results or None)
    progress.note(f"Wrote {out}. Open it in a browser.")
