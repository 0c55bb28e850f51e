"""Where files go and how they get there: the cache folder, atomic writes, safe outputs."""

import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

from tellapart.core.errors import OutputError, cause_of

StrPath = str | os.PathLike[str]

PARTIAL_FILES = f".{'[0-9a-f]' * 32}.partial"

# How each kind of output begins. In an input folder, that tells an earlier one from an input.
_BEGINNINGS = {
    "table": rb'.*tells_apart|\[\n \{\n  "image_id": .*\n  "caption": .*\n \}',
    "report": rb"(?i)\s*<!doctype html|%PDF-|<\?xml",
    "similar sets": rb'\{"format": "tellapart-similar"',
    "idf table": rb'\{"format": "tellapart-idf"',
    "study": rb"SQLite format 3",
}


def cache_folder() -> Path:
    """The user's cache folder for tellapart; ``TELLAPART_CACHE`` overrides it."""
    from platformdirs import user_cache_path

    override = os.environ.get("TELLAPART_CACHE")
    return Path(override).expanduser() if override else user_cache_path("tellapart")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once the block has ended without an error."""
    is_there = check_writable(path)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if is_there:
                _give_same_rights(path, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {cause_of(error)}.") from error


def _give_same_rights(path: Path, scratch: Path) -> None:
    scratch.touch(mode=0o600)
    status = path.stat()
    for owner in (-1, status.st_uid) if hasattr(os, "chown") else ():
        with suppress(OSError):  # only root may give a file away
            os.chown(scratch, owner, status.st_gid)
    with suppress(OSError):  # some drives have no permissions
        shutil.copystat(path, scratch)


def remove_partial_files(folder: Path) -> None:
    """Clear up after a killed job. Nobody else may be writing under ``folder``."""
    for path in folder.rglob(PARTIAL_FILES):
        path.unlink(missing_ok=True)


def edit_bytes(path: Path, content: bytes) -> None:
    """Write a file of the user's. Another user's is written in place, which keeps it theirs."""
    is_owned = check_writable(path) and hasattr(os, "geteuid")
    if not is_owned or os.geteuid() in (0, path.stat().st_uid):
        write_bytes(path, content)
        return
    try:
        with path.open("rb+") as file:
            file.write(content)
            file.truncate()
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {cause_of(error)}.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    # File names that are not valid Unicode reach us as lone surrogates.
    write_bytes(path, text.encode("utf-8", errors="backslashreplace"))


def write_json(path: Path, content: object, *, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False, indent=indent) + "\n")


def check_outputs(
    outputs: Mapping[str, StrPath | None], inputs: Iterable[object], overwrite: bool
) -> None:
    """Call this before the work starts, so that nobody waits for a refusal.

    ``outputs`` are all of a command's files, by their kind in ``_BEGINNINGS``. ``inputs`` are its
    arguments as they came: paths, lists or dicts of paths, and datasets count, and the rest do not.
    """
    files = {kind: Path(path) for kind, path in outputs.items() if path is not None}
    for (kind, path), (other_kind, other) in combinations(files.items(), 2):
        if is_same_file(path, other):
            raise OutputError(f"{path} cannot be both the {kind} and the {other_kind}. Rename one.")
    existing = {kind: path for kind, path in files.items() if check_writable(path)}
    for source in _paths_among(inputs) if existing else ():
        for kind, path in existing.items():
            if is_same_file(path, source):
                problem = "is an input of this command"
            elif (
                Path(source).is_dir()
                and lies_in(path, source)
                and not is_earlier_output(path, kind)
            ):
                problem = f"is part of the input {source}, and not this command's earlier output"
            else:
                continue
            raise OutputError(f"{path} {problem}, so even --overwrite leaves it. Use another name.")
    for path in () if overwrite else existing.values():
        raise OutputError(f"{path} exists. Choose another name, or pass --overwrite.")


def check_writable(path: Path) -> bool:
    """Refuse what a new file cannot or must not replace, and tell whether a file is there."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        check_folder(path.parent, path)
        return False
    except (OSError, ValueError) as error:
        raise OutputError(f"Cannot write {path}: {cause_of(error)}.") from error
    if path.is_dir():
        raise OutputError(f"{path} is a folder. Give a file name.")
    if stat.S_ISLNK(mode):
        raise OutputError(f"{path} is a link to {path.readlink()}. Delete it, or use another name.")
    if not stat.S_ISREG(mode):
        raise OutputError(f"{path} is a device or a pipe. Give a file name.")
    if not mode & stat.S_IWUSR:
        raise OutputError(f"{path} is read-only. Make it writable, or use another name.")
    check_folder(path.parent, path)
    return True


def check_folder(folder: Path, output: Path) -> None:
    """Refuse an output in a folder that can be neither made nor written in."""
    nearest = next(filter(os.path.lexists, [folder, *folder.absolute().parents]))
    if not nearest.is_dir():
        raise OutputError(f"Cannot write {output}: {nearest} is a file, not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise OutputError(f"Cannot write {output}: no permission to write in {nearest}.")


def is_same_file(one: StrPath, other: StrPath) -> bool:
    try:
        return Path(one).samefile(other)
    except FileNotFoundError:
        return os.path.realpath(one) == os.path.realpath(other)
    except (OSError, ValueError):
        return False


def lies_in(path: Path, folder: StrPath) -> bool:
    above = {*Path(os.path.abspath(path)).parents, *path.resolve().parents}  # noqa: PTH100
    return any(is_same_file(parent, folder) for parent in above)


def is_earlier_output(path: Path, kind: str) -> bool:
    with suppress(OSError), path.open("rb") as file:
        beginning = file.read(2**16)
        return not beginning or re.match(_BEGINNINGS[kind], beginning) is not None
    return False


def _paths_among(arguments: Iterable[object]) -> Iterator[str]:
    for argument in arguments:
        if isinstance(argument, Mapping):
            items = list(argument.values())
        elif isinstance(argument, list | tuple):
            items = list(argument)
        else:
            items = getattr(argument, "files", [argument])
        paths = (os.fspath(item) for item in items if isinstance(item, str | os.PathLike))
        yield from filter(os.path.exists, map(os.path.expanduser, paths))
