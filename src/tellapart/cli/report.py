"""``tellapart report``"""

from pathlib import Path
from typing import Annotated

from typer import Option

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
    out: Annotated[Path, Option(metavar="FILE", help="The .html, .pdf or .svg to write.")],
    show: Annotated[
        list[str] | None, Option(metavar="ID", help="Draw this image in a figure. Repeatable.")
    ] = None,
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
    """Write a page of scores, charts and look-alike images, or a figure for a paper.

    \b
    tellapart report flickr8k/ baseline.json mine.json --out report.html
    tellapart report data/ baseline.json mine.json --show scene-0001.png --out figure.pdf
    tellapart report --no-references a.json b.json --images photos/ --out report.html
    """
    from tellapart.api.report import make_report

    make_report(
        data,
        results or None,
        out,
        show=show or (),
        similar=similar,
        split=split,
        subset=subset,
        images=images,
        metrics=metrics,
        judge=judge,
        sample=sample,
        device=device,
        overwrite=overwrite,
        no_references=no_references,
        objects=objects,
        synonyms=synonyms,
        strip_tags=strip_tags,
        id_field=id_field,
        reference_field=reference_field,
        result_field=result_field,
        encoding=encoding,
    )
    progress.note(f"Wrote {out}.{'' if show else ' Open it in a browser.'}")
