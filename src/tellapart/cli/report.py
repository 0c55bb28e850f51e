"""``tellapart report``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tellapart import progress

# `study create` takes these too.
Data = Annotated[Path, Argument(help="A caption file, or a dataset's folder.")]
Results = Annotated[list[Path], Argument(help="Each system's captions; the first is the baseline.")]
Similar = Annotated[
    Path | None, Option(metavar="FILE", help="Similar sets. Default: by CIDEr similarity.")
]
Split = Annotated[
    str | None, Option(metavar="NAME", help="Use this split. Default: the one the results cover.")
]
Subset = Annotated[bool, Option("--subset", help="Use the images that every system has.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The images' folder, if it is not the dataset's.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]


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
    judge: Annotated[
        str | None,
        Option(metavar="MODEL", help="Add recall and look-alike accuracy, by this model."),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Show N random sets. Fewer get sharper pictures.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML file with scores, charts and a gallery of look-alike images."""
    from tellapart.workflows import report as workflow

    workflow.make_report(
        data,
        results,
        out,
        similar=similar,
        split=split,
        subset=subset,
        images=images,
        metrics=metrics,
        judge=judge,
        sample=sample,
        overwrite=overwrite,
    )
    progress.note(f"Wrote {out}. Open it in a browser.")
