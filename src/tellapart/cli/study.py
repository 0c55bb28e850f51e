"""``tellapart study create|serve|links|results``"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from tellapart.cli.options import (
    Data,
    Device,
    Encoding,
    IdField,
    Images,
    Overwrite,
    Plugins,
    ReferenceField,
    ResultField,
    Results,
    Similar,
    Split,
    Subset,
)
from tellapart.core import progress

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The file that `create` wrote.")]

study = Typer(
    name="study",
    help="""Let people judge captions, by the DCR paper's four protocols.

    \b
    tellapart study create flickr8k/ baseline.json mine.json --out study.sqlite
    tellapart study serve study.sqlite
    tellapart study results study.sqlite
    """,
    no_args_is_help=True,
    rich_markup_mode=None,
)


@study.command()
def create(
    data: Data,
    results: Results,
    out: Annotated[Path, Option(metavar="FILE", help="The study's SQLite file.")],
    protocols: Annotated[
        str | None,
        Option(metavar="A,B", help="Of retrieval, choice, rating and comparison. Default: all."),
    ] = None,
    sample: Annotated[int, Option(metavar="N", help="Images to draw.")] = 50,
    participants: Annotated[int, Option(metavar="N", help="Links to make.")] = 20,
    trials: Annotated[
        int, Option(metavar="N", help="Trials for each participant in each protocol.")
    ] = 25,
    seed: Annotated[int, Option(help="For the images, orders and sides.")] = 0,
    similar: Similar = None,
    split: Split = None,
    subset: Subset = False,
    images: Images = None,
    judge: Annotated[
        str | None,
        Option(metavar="MODEL", help="Also correlate this model's listener rank with people."),
    ] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    id_field: IdField = None,
    reference_field: ReferenceField = None,
    result_field: ResultField = None,
    encoding: Encoding = None,
) -> None:
    """Draw a seeded, balanced study from systems' results.

    \b
    tellapart study create flickr8k/ baseline.json mine.json --out study.sqlite
    """
    from tellapart.api.study import create_study

    create_study(
        data,
        results,
        out,
        protocols=protocols,
        sample=sample,
        participants=participants,
        trials=trials,
        seed=seed,
        similar=similar,
        split=split,
        subset=subset,
        images=images,
        judge=judge,
        device=device,
        overwrite=overwrite,
        id_field=id_field,
        reference_field=reference_field,
        result_field=result_field,
        encoding=encoding,
    )
    progress.note(f"Next: tellapart study serve {shlex.quote(str(out))}")


@study.command()
def serve(
    path: StudyFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Only this computer can reach the default.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Print each participant's link, and serve the study until Ctrl-C.

    \b
    tellapart study serve study.sqlite
    """
    from tellapart.api.study import serve_study

    def announce(links: list[str]) -> None:
        print(*links, sep="\n", flush=True)
        progress.note("Give each participant one link. Ctrl-C stops; the links stay valid.")

    serve_study(path, host=host, port=port, on_ready=announce)


@study.command()
def links(
    path: StudyFile,
    url: Annotated[
        str, Option(metavar="ADDRESS", help="Where participants reach the server or its proxy.")
    ] = "http://127.0.0.1:8000",
) -> None:
    """List the preview's link, and each participant's with its number and progress.

    \b
    tellapart study links study.sqlite --url https://example.org/study
    """
    from tabulate import tabulate

    from tellapart.api.study import study_links

    print(tabulate(study_links(path, url), "keys", "plain"))


@study.command()
def results(
    path: StudyFile,
    style: Annotated[
        Literal["table", "json", "csv"],
        Option("--format", help="Tables as text or JSON, or every judgment as CSV."),
    ] = "table",
    exclude: Annotated[
        list[int] | None, Option(metavar="N", help="Leave this participant out. Repeatable.")
    ] = None,
) -> None:
    """Print the paper's tables and tests for the answers so far.

    \b
    tellapart study results study.sqlite --format csv > judgments.csv
    """
    from tellapart.api.study import study_results

    print(study_results(path, exclude or ()).format(style))
