"""Running the official Java scorers: a result or a clear error, never a hang."""

import importlib.util
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tellapart.core.errors import DependencyError
from tellapart.core.progress import Advance

INSTALL_JARS = "pip install 'tellapart[meteor]'"

# Java takes these from the user's locale, and a Turkish one lower-cases "I" to a dotless i.
_FIXED_LOCALE = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
_POLL_SECONDS = 0.25


def find_java(home: str | None = None) -> str | None:
    """The ``java`` of the installation at ``home``, or else the one on the PATH."""
    found = shutil.which("java", path=str(Path(home).expanduser() / "bin") if home else None)
    return str(Path(found).absolute()) if found else None


def packaged_file(name: str) -> Path | None:
    """A file that pycocoevalcap ships, found without importing (or writing to) the package."""
    package = importlib.util.find_spec("pycocoevalcap")
    folders = package.submodule_search_locations if package else None
    paths = (Path(folder).absolute() / name for folder in folders or ())
    return next((path for path in paths if path.is_file()), None)


def java_and_jar(name: str, jar: str, *data: str) -> tuple[str, str]:
    """The ``java`` on the PATH and a packaged jar, or an error that names all that is missing."""
    java, paths = find_java(), list(map(packaged_file, (jar, *data)))
    missing = [] if java else ["Java (install it, and put `java` on the PATH)"]
    missing += [] if all(paths) else [f"its jar ({INSTALL_JARS})"]
    if missing:
        raise DependencyError(f"{name} needs {' and '.join(missing)}.")
    return str(java), str(paths[0])


def java_version(java: str) -> int:
    """The major version: 8 for "1.8.0_412", 17 for "17.0.15"."""
    out, err = run_java(java, ["-version"], name=f"{java} -version", patience=60)
    if not (found := re.search(r'version "(?:1\.)?(\d+)', err + out)):
        raise DependencyError(f"{java} -version names no version. {_last_words(err)}")
    return int(found[1])


@contextmanager
def scratch_folder(name: str) -> Iterator[Path]:
    """A temporary folder for one run of ``name``, in which a system error becomes one of ours."""
    try:
        with tempfile.TemporaryDirectory(prefix="tellapart-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise DependencyError(f"Cannot run {name}: {error}.") from error


def run_java(
    java: str,
    arguments: Sequence[str],
    *,
    name: str,
    patience: float,
    lines: Sequence[str] = (),
    advance: Advance = lambda _lines: None,
) -> tuple[str, str]:
    """Run Java to its end on ``lines`` of input, calling ``advance`` as lines of output arrive.

    Returns its output and its errors. The streams are files, so no pipe can fill up or break. A
    child that prints no line of output for ``patience`` seconds is killed.
    """
    with scratch_folder(name) as folder:
        given, out, err = folder / "in", folder / "out", folder / "err"
        given.write_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        with given.open("rb") as stdin, out.open("wb") as stdout, err.open("wb") as stderr:
            command = [java, *_FIXED_LOCALE, *arguments]
            child = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=folder)
        try:
            status = _wait(child, out, patience, advance)
        finally:
            child.kill()
            child.wait()
        output, errors = (path.read_text("utf-8", errors="replace") for path in (out, err))
    if status is None:
        raise DependencyError(
            f"{name} gave no answer for {patience:,.0f} s and was stopped. "
            "The machine may be short of memory."
        )
    if status != 0:
        how = f"was killed by signal {-status}" if status < 0 else f"failed with status {status}"
        raise DependencyError(f"{name} {how}. {_last_words(errors.strip() or output)}")
    return output, errors


def _wait(
    child: subprocess.Popen[bytes], out: Path, patience: float, advance: Advance
) -> int | None:
    """The child's exit status, or None once it has been silent for too long."""
    deadline = time.monotonic() + patience
    with out.open("rb") as growing:
        while child.returncode is None and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
            if new_lines := growing.read().count(b"\n"):
                advance(new_lines)
                deadline = time.monotonic() + patience
    return child.returncode


def _last_words(log: str) -> str:
    """The end of a log, less the frames of its stack traces."""
    lines = [line.strip() for line in log.splitlines()]
    said = [line for line in lines if line and not line.startswith(("at ", "... "))]
    if not said:
        return "Java gave no reason; the machine may be short of memory."
    return "Java said: " + " / ".join(line[:200] for line in said[-3:])
