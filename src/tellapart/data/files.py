"""A caption file's text, within the limit of size, and the files of a folder."""

import json
import os
import re
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from tellapart.core.charsets import decoded
from tellapart.core.errors import DataError, OutputError, cause_of, warn
from tellapart.core.storage import StrPath, edit_bytes

MAX_FILE_BYTES = 512 * 2**20

_VISIBLE = re.compile(r"(?!\.|~\$|__MACOSX$|@eaDir$)")
_NOT_TEXT = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "an archive or a workbook. Unpack it, or save it as CSV",
    (b"\x1f\x8b",): "compressed. Unpack it first",
    (b"PAR1\x15",): "a Parquet file. End its name in .parquet",
    (b"\xff\xd8\xff", b"\x89PNG"): "an image. Give a caption file or a dataset's folder",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the file with `git lfs pull`",
}


def existing_path(source: StrPath) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on an unknown user)
    try:
        path.stat()
    except FileNotFoundError:
        raise DataError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error
    return path


def check_size(size: int, path: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(
            f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit for a file's text "
            "once unpacked. Keep only the images and fields that you need."
        )


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text, with ``\\n`` for every line ending and no byte-order mark."""
    return normalized(decoded(read_bytes(path), path, encoding)).rstrip("\x1a")


def read_json(source: StrPath, advice: str, **hooks: Any) -> Any:
    try:
        return json.loads(read_bytes(existing_path(source)), **hooks)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{source} is not usable JSON: {error}. {advice}") from None


def normalized(text: str) -> str:
    if "\r" in text:
        text = re.sub("\r+\n?", "\n", text)
    return text.replace("\ufeff", "")  # files that were joined together have one at each seam


def edit_text(path: Path, change: Callable[[str], str], encoding: str | None) -> bool:
    """Change a file's text, or make the file, and tell whether it differs. Its encoding stays."""
    content = read_bytes(path) if path.exists() else b""
    old = decoded(content, path, encoding)
    if (new := change(old)) == old:
        return False
    forms = product(("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"), ("", "\ufeff"))
    same = ((name, mark) for name, mark in forms if (mark + old).encode(name) == content)
    name, mark = next(same, (encoding or "utf-8", ""))
    try:
        edit_bytes(path, (mark + new).encode(name))
    except UnicodeEncodeError as error:
        letter = ascii(error.object[error.start])
        raise OutputError(
            f"{path} is in {name}, which has no {letter}. Save it as UTF-8."
        ) from None
    return True


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            check_size(size := os.fstat(file.fileno()).st_size, path)
            content = file.read(size or MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _unreadable(path, error) from error
    check_size(len(content), path)  # a pipe reports no size
    for signatures, verdict in _NOT_TEXT.items():
        if content.startswith(signatures):
            raise DataError(f"{path} is {verdict}.")
    return content


def _unreadable(path: Path, error: Exception) -> DataError:
    return DataError(f"Cannot read {path}: {cause_of(error)}.")


def walk(folder: Path, depth: int | None = None) -> Iterator[str]:
    """Each visible file's path relative to ``folder``, in order, to ``depth`` folders down.

    Links are followed, since datasets are often linked in, but never round in a circle.
    """

    def skip(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise _unreadable(folder, error) from error
        warn(f"Skipped the folder {error.filename}: {error.strerror}.")

    for here, folders, files in os.walk(folder, onerror=skip, followlinks=True):
        inside = Path(here).relative_to(folder)
        is_circle = any((folder / above).samefile(here) for above in inside.parents)
        is_last = is_circle or len(inside.parts) == depth
        folders[:] = [] if is_last else sorted(filter(_VISIBLE.match, folders))
        prefix = "".join(f"{part}/" for part in inside.parts)
        yield from (
            prefix + name for name in sorted(files) if _VISIBLE.match(name) and not is_circle
        )
