"""Where files go and how they get there: the cache folder, atomic writes, format versions."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tellapart.errors import DataError, OutputError

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    """The user's cache folder for tellapart; ``TELLAPART_CACHE`` overrides it."""
    from platformdirs import user_cache_path

    override = os.environ.get("TELLAPART_CACHE")
    return Path(override).expanduser() if override else user_cache_path("tellapart")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once the block has ended without an error."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def remove_partial_files(folder: Path) -> None:
    """Clear up after a killed job. Nobody else may be writing under ``folder``."""
    for path in folder.rglob(f".{'[0-9a-f]' * 32}.partial"):
        path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    # File names that are not valid Unicode reach us as lone surrogates.
    write_bytes(path, text.encode("utf-8", errors="backslashreplace"))


def write_json(path: Path, content: object, *, indent: int | None = 1) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False, indent=indent) + "\n")


def refuse_to_overwrite(path: Path, overwrite: bool) -> None:
    """Call this before the work starts, so that nobody waits for a refusal."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder. Give a file name.")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists. Choose another name, or pass --overwrite.")


def read_versioned_json(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """Read one of our own JSON files, which start ``{"format": kind, "version": n}``."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise DataError(f"{path} is damaged: {error}.") from error
    if not isinstance(content, dict) or content.get("format") != kind:
        raise DataError(f"{path} is not a {kind} file.")
    if content.get("version") not in range(1, newest + 1):
        raise DataError(
            f"{path} has format version {content.get('version')}, and this tellapart reads "
            f"up to {newest}. Upgrade tellapart."
        )
    return content
