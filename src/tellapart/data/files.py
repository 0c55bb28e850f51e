"""A caption file's text, in whichever encoding it was saved, and the files of a folder."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tellapart.errors import DataError, warn
from tellapart.storage import StrPath

MAX_FILE_BYTES = 512 * 2**20

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = (
    (b"PK\x03\x04", "a zip archive or a workbook. Unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "a workbook. Save the sheet as CSV"),
    (b"\x1f\x8b", "compressed. Unpack it first"),
    (b"PAR1\x15", "a Parquet file. Export its image and caption columns as CSV or JSON Lines"),
    (b"\xff\xd8\xff", "an image. Give a caption file or a dataset's folder"),
    (b"\x89PNG", "an image. Give a caption file or a dataset's folder"),
    (b"version https://git-lfs", "a Git LFS pointer. Fetch the file with `git lfs pull`"),
)
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")


def existing_path(source: StrPath) -> Path:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on an unknown user)
    try:
        path.stat()
    except FileNotFoundError:
        raise DataError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error
    return path


def read_text(path: Path) -> str:
    """The file's text, with ``\\n`` for every line ending and no byte-order mark."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe reports no size, so its limit is enforced on what arrives.
            raw = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _unreadable(path, error) from error
    if max(size, len(raw)) > MAX_FILE_BYTES:
        raise DataError(
            f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit for a caption file. "
            "Keep only the images and fields that you need."
        )
    for signature, verdict in _NOT_TEXT:
        if raw.startswith(signature):
            raise DataError(f"{path} is {verdict}.")
    text = _decode(raw, path).rstrip("\x00\x1a")
    if text.count("\x00", 0, 4096) > 1 + len(text[:4096]) // 20:
        raise DataError(f"{path} is not a text file. Give JSON, JSON Lines or a table.")
    if "\r" in text:
        text = re.sub("\r+\n|\r+", "\n", text)
    # Files that were joined together carry a mark at each seam.
    return text.replace("\ufeff", "")


def _decode(raw: bytes, path: Path) -> str:
    encoding = _wide_encoding(raw)
    try:
        return raw.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise DataError(
                f"{path} is damaged at byte {error.start}: it starts as {encoding.upper()} text "
                "and does not go on so. Save it again as UTF-8."
            ) from error
    return _decode_windows_1252(raw, path)


def _wide_encoding(raw: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if raw.startswith(mark):
            return encoding
    even, odd = raw[0:400:2].count(0), raw[1:400:2].count(0)
    if max(even, odd) > max(len(raw[:400]) // 8, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_windows_1252(raw: bytes, path: Path) -> str:
    """Read the bytes that are not UTF-8 as Windows-1252, which also mends a mix of the two."""
    text = raw.decode("utf-8", errors="surrogateescape")

    def western(stray: re.Match[str]) -> str:
        # Western text has accents here and there; other code pages have whole words of such bytes.
        if len(stray[0]) > 4:
            line = text.count("\n", 0, stray.start()) + 1
            raise DataError(
                f"{path}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. "
                "Save the file as UTF-8."
            )
        return stray[0].encode("utf-8", "surrogateescape").decode("cp1252", errors="replace")

    return _STRAY_BYTES.sub(western, text)


def _unreadable(path: Path, error: Exception) -> DataError:
    return DataError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")


def walk(folder: Path, depth: int | None = None) -> Iterator[str]:
    """Each visible file's path relative to ``folder``, in order, to ``depth`` folders down.

    Links are followed, since datasets are often linked in, but never round in a circle.
    """
    pending: list[tuple[str, tuple[str, ...]]] = [("", ())]
    while pending:
        prefix, ancestors = pending.pop()
        here = os.path.realpath(folder / prefix)
        if here in ancestors:
            continue
        try:
            with os.scandir(here) as listing:
                items = sorted(listing, key=lambda item: item.name)
        except OSError as error:
            if not prefix:
                raise _unreadable(folder, error) from error
            warn(f"Skipped the folder {folder / prefix}: {error.strerror}.")
            continue
        below = []
        for item in items:
            if item.name.startswith((".", "~$")) or item.name in ("__MACOSX", "@eaDir"):
                continue
            if not _is_folder(item):
                yield prefix + item.name
            elif depth is None or len(ancestors) < depth:
                below.append((f"{prefix}{item.name}/", (*ancestors, here)))
        pending.extend(reversed(below))


def _is_folder(item: os.DirEntry[str]) -> bool:
    try:
        return item.is_dir()
    except OSError:  # a link that leads to itself
        return False
