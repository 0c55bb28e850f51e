"""Which layout a file or a Python object is in, and the records that it holds."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from tellapart.core.errors import name_some
from tellapart.data import fields, packed
from tellapart.data.entries import ids_in
from tellapart.data.fields import Wanted
from tellapart.data.files import read_text
from tellapart.data.names import is_image_name, split_named
from tellapart.data.records import Flaw, Records, describe, is_collection, plain
from tellapart.data.tables import read_table

_TEXT = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".token")
DATASET_SUFFIXES = (*_TEXT, ".parquet", ".tar", ".xlsx")

# Keys under which a file keeps its rows, beside a header of some kind.
_WRAPPERS = "annotations data results predictions captions sentences rows items logs"
_JSON_START = re.compile(r'\s*+(?:\{|\[\s*+(?:[\[\]{"]|null|\Z))')
_DECODER = json.JSONDecoder(strict=False)  # lets a raw tab or line break stand in a string
_JSON_ADVICE = "It may be cut short, or have a comment, a last comma, or text not in double quotes."
_CONTENT = re.compile(r"\S")


def text_of(path: Path, encoding: str | None) -> str:
    is_workbook = path.suffix.lower() == ".xlsx"
    return packed.sheet_as_text(path) if is_workbook else read_text(path, encoding)


def records_in_file(path: Path, wanted: Wanted) -> Records:
    if (suffix := path.suffix.lower()) in (".parquet", ".tar"):
        return packed.read_packed(path, wanted)
    text = text_of(path, wanted.reading.encoding)
    if text.startswith("```") and text.rstrip().endswith("\n```"):  # pasted from Markdown
        text = text.rstrip()[text.index("\n") : -3]
    if not _CONTENT.search(text):
        raise Flaw("the file is empty.")
    if not (_JSON_START.match(text) or suffix in (".json", ".jsonl")):
        return read_table(text, wanted, is_table=suffix in (".csv", ".tsv", ".xlsx"))
    lines, values = zip(*_json_values(text), strict=True)
    if len(values) > 1:
        return Records(values, "line", lines)
    if not isinstance(values[0], dict):
        return records_in(values[0], wanted)
    return _named_parts(values[0], wanted) or _by_key(_items_with_repeats(text))


def records_in(content: Any, wanted: Wanted) -> Records:
    if hasattr(content, "to_dict"):  # a data frame, or a series indexed by id
        content = content.to_dict("records") if hasattr(content, "columns") else content.to_dict()
    if isinstance(content, Mapping):
        return _named_parts(content, wanted) or _by_key(list(content.items()))
    if isinstance(content, set | frozenset) or not is_collection(content):
        raise Flaw(f"{describe(content)} is not a path, a dict or a list of captions.")
    items = list(content)
    if any(isinstance(item, Mapping) for item in items[:2]):
        return Records(items)
    return _by_key(items if all(map(_is_pair, items)) else list(enumerate(items)))


def _named_parts(content: Mapping[Any, Any], wanted: Wanted) -> Records | None:
    """The records of a dict whose keys name its parts. None means that its keys are image ids."""
    if not 0 < len(content) <= 100:
        return None
    parts = {plain(key): value for key, value in content.items()}
    lists = {name: part for name, part in parts.items() if _holds_records(part)}
    if (images := lists.get("images")) is not None:
        if images and "bytes" in images[0]:  # JSON Lines with a single line, and its image
            return Records([content], "line")
        annotations = parts.get("annotations") or lists.get("captions", [])
        is_karpathys = images and not annotations and wanted.has_caption(images[0])
        return Records(images, "image") if is_karpathys else _coco(images, annotations, wanted)
    for name in _WRAPPERS.split():
        if lists.get(name) and wanted.has_image(lists[name][0]):
            return Records(lists[name])
    if all(split_named(n) and (n in lists or isinstance(p, Mapping)) for n, p in parts.items()):
        splits = {name: records_in(part, wanted) for name, part in parts.items()}
        rows = [{**row, "split": name} for name, split in splits.items() for row in split.rows]
        largest = max(splits.values(), key=lambda split: len(split.rows))
        return Records(rows, id_field=largest.id_field, caption_field=largest.caption_field)
    named = wanted.has_image(content), wanted.has_caption(content)
    if all(isinstance(column, Mapping) for column in content.values()):
        is_numbered = any(str(label).isdigit() for label in next(iter(content.values())))
        return _frame(content) if any(named) or is_numbered else None
    if not all(named):
        return None
    columns = {key: column for key, column in content.items() if isinstance(column, list)}
    if not wanted.has_image(columns):
        return Records([content], "line")  # JSON Lines with a single line
    if len(set(map(len, columns.values()))) > 1:
        raise Flaw(f"{name_some(columns)} differ in length. Give each one value an image.")
    return _frame({key: dict(enumerate(column, 1)) for key, column in columns.items()})


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and (not value or isinstance(value[0], Mapping))


def _coco(images: list[Any], annotations: Any, wanted: Wanted) -> Records:
    """COCO's layout, which nocaps and VizWiz share, as one record an image."""
    if not isinstance(annotations, list):
        raise Flaw(f"annotations is {describe(annotations)}, and it must be a list.")
    listed, said = Records(images, "image"), Records(annotations, "annotation")
    if said.named("bbox", "segmentation") and not wanted.has_caption(said.fields):
        raise Flaw("these are objects, not captions. COCO's are in captions_*.json.")
    field = fields.caption_fields(said, wanted)[0] if annotations else "caption"
    key = said.named(*fields.IMAGE_ID, *fields.FILE)
    captions = defaultdict(list)
    # VizWiz's own evaluation leaves out spam and its stock sentence about poor quality.
    flags = (said.values(said.named(flag)) for flag in ("isrejected", "isprecanned"))
    columns = zip(ids_in(said, said.values(key)), said.values(field), *flags, strict=True)
    for image, caption, is_spam, is_stock in columns:
        if not (is_spam or is_stock):
            captions[image].append(caption)
    ids = ids_in(listed, listed.values(listed.named("id", *fields.IMAGE_ID, *fields.FILE)))
    rows: dict[str, Any] = {}
    for number, image in enumerate(ids):
        row = {**images[number], "id": image, field: captions[image]}
        if rows.setdefault(image, row) is not row and rows[image] != row:
            raise Flaw(f"the id {image} is given to two different images.", listed.place(number))
    rows |= {i: {"id": i, field: own} for i, own in captions.items() if i not in rows}
    return Records(list(rows.values()), "image", list(rows), "id", field)


def _frame(columns: Mapping[Any, Mapping[Any, Any]]) -> Records:
    """pandas's ``to_json()``: each column maps the frame's index to a value."""
    index = list(dict.fromkeys(label for column in columns.values() for label in column))
    rows = [{"row": i} | {name: column.get(i) for name, column in columns.items()} for i in index]
    is_id = len(columns) == 1 or all(is_image_name(str(label)) for label in index)
    return Records(rows, "row", index, "row" if is_id else None)


def _by_key(pairs: Sequence[Sequence[Any]]) -> Records:
    """Ids, each with its captions or with a record."""
    keys = [key for key, _ in pairs]
    if all(isinstance(value, Mapping) for _, value in pairs):
        return Records([{**value, "key": key} for key, value in pairs], "image", keys, "key")
    return Records([{"key": key, "value": v} for key, v in pairs], "image", keys, "key", "value")


def _is_pair(item: object) -> bool:
    if not isinstance(item, list | tuple) or len(item) != 2:
        return False
    if isinstance(item[0], str):  # two references would look the same, but for this
        return item[0].isdigit() or is_image_name(item[0]) or isinstance(item[1], list | tuple)
    return isinstance(item[0], Integral) or getattr(item[0], "ndim", None) == 0


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value and its line: one for JSON, many for JSON Lines."""
    line, counted, end = 1, 0, 0
    while found := _CONTENT.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at')}). {_JSON_ADVICE}"
            raise Flaw(problem, f"line {error.lineno}, column {error.colno}") from None
        except ValueError:
            raise Flaw("a number has thousands of digits.", f"from line {line}") from None
        yield line, value


def _items_with_repeats(text: str) -> list[tuple[str, object]]:
    """The outermost object's items. A dict would keep only the last of an id given twice."""
    outermost: list[tuple[str, object]] = []

    def remember(items: list[tuple[str, object]]) -> dict[str, object]:
        outermost[:] = items  # the outermost object is the last to close
        return dict(items)

    json.loads(text.strip(), object_pairs_hook=remember, strict=False)
    return outermost
