"""The ``tellapart`` command. Each verb's module imports its heavy parts inside the handler."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Annotated

import typer

from tellapart.cli import caption, preparing, report, review, score, study, training
from tellapart.cli.advice import advice_for
from tellapart.cli.terminal import StandardOutput, Terminal, say
from tellapart.core import progress
from tellapart.core.errors import TellapartError, TellapartWarning, needing_models
from tellapart.core.version import __version__
from tellapart.models import distributed

FAILED = 2
INTERRUPTED = 130  # typer's exit code after Ctrl-C
# srun's tasks share these commands' work. Any other runs in each task by itself.
SHARED = ("caption", "demo", "features", "run", "similar", "sweep", "train")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for verb in (
    training.demo,
    training.run,
    training.sweep,
    training.train,
    training.presets,
    preparing.features,
    preparing.similar,
    score.score,
    caption.caption,
    review.review,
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
    """Train, measure and run image captioners whose captions tell similar images apart.

    Each command's --help has more examples.

    \b
    tellapart caption photos/
    tellapart score references.json results.json
    tellapart run flickr8k/ --out runs/flickr8k
    """


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    if next(iter(arguments), None) in SHARED:
        os.environ.update(distributed.from_slurm(os.environ))
    try:
        with distributed.joined() as is_new, _first_process_speaking(is_new, arguments):
            _run(arguments)
    except TellapartError as error:
        say(f"error: {advice_for(app, arguments, str(error))}")
        sys.exit(FAILED)
    sys.exit(0)


def _run(arguments: list[str] | None) -> None:
    try:
        with needing_models():
            app(arguments, prog_name="tellapart")
    except OSError as error:
        if error.filename is None:
            raise
        raise TellapartError(f"Cannot use {error.filename}: {error.strerror}.") from error
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            progress.note("Stopped. The work so far is kept; the same command goes on from it.")
        if stop.code:
            raise


@contextmanager
def _first_process_speaking(is_new: Callable[[str], bool], arguments: list[str]) -> Iterator[None]:
    def warn(message: object, *_: object, **__: object) -> None:
        if is_new(str(message)):
            say(f"warning: {advice_for(app, arguments, str(message))}")

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("default", TellapartWarning)
        warnings.showwarning = warn
        if distributed.is_first():
            stack.enter_context(progress.shown_on(Terminal()))
            stack.enter_context(redirect_stdout(StandardOutput(sys.stdout)))
        else:
            stack.enter_context(redirect_stdout(io.StringIO()))
        yield
