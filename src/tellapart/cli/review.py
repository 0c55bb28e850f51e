from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tellapart.cli.options import Device, Encoding, IdField


def review(
    captions: Annotated[
        Path, Argument(metavar="FOLDER|TABLE", help="Pictures with sidecars, or a table.")
    ],
    images: Annotated[Path | None, Argument(help="The table's pictures.")] = None,
    extension: Annotated[str | None, Option(metavar=".EXT", help="Only these sidecars.")] = None,
    xmp: Annotated[bool, Option("--xmp", help="Only XMP.")] = False,
    column: Annotated[str | None, Option(metavar="NAME", help="The table's captions.")] = None,
    check: Annotated[bool, Option(help="Load the models, to check new and edited text.")] = True,
    checker: Annotated[str | None, Option(metavar="MODEL", help="As for caption.")] = None,
    listener: Annotated[str | None, Option(metavar="MODEL", help="As for caption.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the link in a browser.")] = True,
    id_field: IdField = None,
    encoding: Encoding = None,
    device: Device = "auto",
) -> None:
    """Approve and correct captions on a local page, the most doubtful first.

    \b
    tellapart caption photos/ --sidecar
    tellapart review photos/
    tellapart review products.csv photos/
    """
    from tellapart.api import review as workflow

    workflow.review(
        captions,
        images,
        extension=extension,
        xmp=xmp,
        column=column,
        check=check,
        checker=checker,
        listener=listener,
        port=port,
        browser=browser,
        id_field=id_field,
        encoding=encoding,
        device=device,
    )
