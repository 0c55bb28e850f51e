from pathlib import Path
from typing import Annotated

from typer import Option

from tellapart.cli.options import Device


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")] = Path("runs/demo"),
    device: Device = "auto",
) -> None:
    """Run the whole pipeline on generated pictures, with no download.

    \b
    tellapart demo --out runs/demo
    """
    from tellapart.workflows import demo as workflow
    from tellapart.workflows.run import summary

    scores = workflow.demo(out, device=device)
    print(workflow.ABOUT_THE_DATA, end="\n\n")
    print(summary(scores))
