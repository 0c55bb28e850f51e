"""Binary files: Parquet and WebDataset shards, which may hold their images too, and workbooks."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

from tellapart.core.charsets import decoded
from tellapart.core.errors import DataError, DependencyError, TellapartError
from tellapart.core.storage import cache_folder, write_bytes
from tellapart.data.dataset import Example
from tellapart.data.entries import only_image
from tellapart.data.fields import ID_NAMES, Wanted
from tellapart.data.files import check_size
from tellapart.data.names import is_image_name
from tellapart.data.records import Flaw, Records, blamed_on, plain
from tellapart.data.spreadsheet import csv_text

MAX_ROWS = 5_000_000
_BARE = ("image", "images", "jpg")  # columns that hold an image's bytes and no name

Row = dict[str, Any]


def read_packed(path: Path, wanted: Wanted) -> Records:
    with _damage_named(path):
        rows = _samples(path, wanted) if path.suffix.lower() == ".tar" else _parquet_rows(path)
    return Records(rows, "row")


def unpacked(example: Example) -> Example:
    """The example with its packed image in the cache, under a name that its content gives it."""
    if example.path or not (content := fetched(example.packed, example.id)):
        return example
    name = sha256(content).hexdigest()
    path = cache_folder() / "images" / name[:2] / name
    if not (path.is_file() and path.read_bytes() == content):
        write_bytes(path, content)
    return replace(example, path=path)


def fetched(fetch: Callable[[], bytes] | None, image: str) -> bytes:
    with _damage_named(f"The image {image}"):
        return fetch() if fetch else b""


def _samples(path: Path, wanted: Wanted) -> list[Row]:
    """A shard's files that share a name up to its first dot are the fields of one sample."""
    import tarfile

    samples: dict[str, Row] = {}
    size = 0
    with tarfile.open(path, "r:") as shard:
        if len(set(shard.getnames())) < len(shard.getnames()):
            raise DataError(f"{path} holds two files of one name. Give each sample its own.")
        for member in shard:
            folder, slash, name = member.name.removeprefix("./").rpartition("/")
            key, _, kind = name.partition(".")
            if not (member.isreg() and key):
                continue
            fetch = partial(_bytes_at, path, member.offset_data, member.size)
            sample = samples.setdefault(folder + slash + key, {"key": folder + slash + key})
            if is_image_name(name):
                if "." not in kind or "image" not in sample:  # 001.jpg, before 001.depth.png
                    sample["image"] = {"path": folder + slash + name, "bytes": fetch}
            elif (kind := kind.lower()).endswith(("txt", "json", "caption", "text")):
                check_size(size := size + member.size, path)
                text = decoded(fetch(), f"{path}: {member.name}", wanted.reading.encoding)
                kind = "txt" if is_image_name(name.lower().removesuffix(".txt")) else kind
                sample[kind] = json.loads(text) if kind.endswith("json") else _lines(text, wanted)
    rows = list(samples.values())
    if any("txt" in row for row in rows):
        return [{"txt": None} | row for row in rows]
    return [(row["json"] if isinstance(row.get("json"), dict) else {}) | row for row in rows]


def _lines(text: str, wanted: Wanted) -> str | list[str]:
    """As in a sidecar, each line is a reference, and all of them together are one result."""
    lines = list(filter(str.strip, re.split("[\r\n]", text)))
    return lines if wanted.role == "reference" and len(lines) > 1 else text


def _bytes_at(path: Path, offset: int, size: int) -> bytes:
    check_size(size, path)
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def _parquet_rows(path: Path) -> list[Row]:
    """Columns of bytes are left in the file until an image is wanted."""
    file = _extra("pyarrow.parquet", "parquet", path).ParquetFile(path)
    binary = [c.path for c in file.schema if c.physical_type == "BYTE_ARRAY" and _is_raw(c)]
    texts = [n for n, column in enumerate(file.schema) if column.path not in binary]
    groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
    chunks = [group.column(n) for group in groups for n in texts]
    check_size(sum(chunk.total_uncompressed_size for chunk in chunks), path)
    if file.metadata.num_rows > MAX_ROWS or sum(c.num_values for c in chunks) > 20 * MAX_ROWS:
        raise DataError(f"{path} has more than {MAX_ROWS:,} rows' worth of values, the limit.")
    # A value that is stored once may fill every row, so the size is checked again as rows come.
    step = max(1, 2**26 // max([2**12, *(chunk.total_uncompressed_size for chunk in chunks)]))
    batches, size = [], 0
    for batch in file.iter_batches(step, columns=[file.schema.column(n).path for n in texts]):
        arrays = (a.dictionary_decode() if hasattr(a, "dictionary") else a for a in batch.columns)
        check_size(size := size + sum(array.nbytes for array in arrays), path)
        batches.append(batch)
    rows = [row for batch in batches for row in batch.to_pylist()]
    column = next((c for c in binary if c.endswith(".bytes") or c.partition(".")[0] in _BARE), None)
    places = ((n, row) for n, group in enumerate(groups) for row in range(group.num_rows))
    stamp = path.stat().st_mtime_ns
    for number, (row, place) in enumerate(zip(rows, places, strict=True) if column else ()):
        name = (only_image(row.pop(str(column).partition(".")[0], None)) or {}).get("path")
        fetch = partial(_cell, (path.absolute(), stamp, str(column)), *place)
        has_name = name or ID_NAMES.intersection(map(plain, row))
        row["image"] = {"path": name if has_name else f"{path.stem}-{number}", "bytes": fetch}
    return rows


def _is_raw(column: Any) -> bool:
    return bool(column.logical_type.type == "NONE")


def _cell(column: tuple[Path, int, str], group: int, row: int) -> bytes:
    with blamed_on(column[0]):
        image = only_image(_row_group(*column, group)[row].as_py())
    return (image.get("bytes") if isinstance(image, dict) else image) or b""


@lru_cache(maxsize=1)
def _row_group(path: Path, _stamp: int, column: str, group: int) -> Any:
    file = import_module("pyarrow.parquet").ParquetFile(path)
    stored = file.metadata.row_group(group)
    check_size(stored.total_byte_size // stored.num_rows, path)
    return file.read_row_group(group, [column]).column(0)


def sheet_as_text(path: Path) -> str:
    from zipfile import ZipFile

    excel = _extra("openpyxl", "excel", path)
    with _damage_named(path), path.open("rb") as file:
        check_size(sum(member.file_size for member in ZipFile(file).infolist()), path)
        sheet = excel.load_workbook(file, read_only=True, data_only=True).worksheets[0]
        rows = sheet.iter_rows(max_col=min(sheet.max_column or 100, 100), values_only=True)
        return csv_text(filter(any, rows))


def _extra(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise DependencyError(f"{path} needs an extra: pip install 'tellapart[{extra}]'.") from None


@contextmanager
def _damage_named(source: object) -> Iterator[None]:
    try:
        yield
    except (TellapartError, Flaw, RecursionError):
        raise
    except Exception as error:  # each library raises many kinds on damaged input
        raise DataError(f"{source} is damaged, or cannot be read: {error}") from error
