"""The ``tellapart`` command. Each verb's module imports its heavy parts inside the handler."""

import sys
import warnings
from typing import Annotated

import typer

from tellapart import progress
from tellapart.cli import (
    caption,
    demo,
    features,
    presets,
    report,
    run,
    score,
    similar,
    study,
    train,
)
from tellapart.cli.terminal import Terminal
from tellapart.errors import TellapartError, TellapartWarning
from tellapart.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for verb in (
    demo.demo,
    run.run,
    train.train,
    presets.presets,
    features.features,
    similar.similar,
    score.score,
    caption.caption,
    report.report,
):
    app.command()(verb)
app.add_typer(study.study, name="study")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tellapart {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, measure and run image captioners whose captions tell similar images apart."""


def main(arguments: list[str] | None = None) -> None:
    terminal = Terminal()
    with progress.shown_on(terminal), warnings.catch_warnings():
        warnings.simplefilter("default", TellapartWarning)
        warnings.showwarning = lambda message, *_where, **_more: terminal.note(
            f"warning: {message}"
        )
        try:
            app(arguments, prog_name="tellapart")
        except TellapartError as error:
            terminal.note(f"error: {error}")
            sys.exit(2)
