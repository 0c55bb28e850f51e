"""One record a row: COCO results, BLIP's lists, TextCaps, JSON Lines, and a table's rows."""

from collections.abc import Iterable, Mapping
from typing import Any

from tellapart.data.layouts.entry import Entry, Flaw, as_captions, as_id, as_label, describe
from tellapart.data.layouts.fields import Fields, fields_of, plain
from tellapart.data.names import is_image_name
from tellapart.errors import name_some

_COCO_RESULT = {"image_id", "caption"}


def read_record(record: Mapping[Any, object]) -> Entry:
    return _entry(record, fields_of(tuple(record)))


def read_records(records: Iterable[tuple[int, object]], unit: str) -> list[Entry]:
    """Read numbered records; ``unit`` says what the numbers count, for messages."""
    entries = []
    plain_ids = False
    for number, record in records:
        try:
            if type(record) is dict and record.keys() == _COCO_RESULT:  # the usual case, quickly
                entries.append(_coco_result(record))
                continue
            if not isinstance(record, Mapping):
                raise Flaw(f'{describe(record)} is not like {{"image_id": 1, "caption": "..."}}.')
            fields = fields_of(tuple(record))
            entries.append(_entry(record, fields))
        except Flaw as flaw:
            raise flaw.at(f"{unit} {number}") from None
        plain_ids = plain_ids or fields.image_id is None
    return _by_file_if_ids_number_rows(entries) if plain_ids else entries


def _coco_result(record: dict[str, object]) -> Entry:
    image_id = as_id(record["image_id"])
    file_name = image_id if is_image_name(image_id) else None
    return Entry(image_id, as_captions(record["caption"]), file_name)


def _entry(record: Mapping[Any, object], fields: Fields) -> Entry:
    file_name = _file_name(record, fields)
    id_field = fields.row_id if fields.image_id is None else fields.image_id
    if id_field is not None and (file_name is None or record[id_field] not in (None, "")):
        image_id = as_id(record[id_field])
    elif file_name is not None:
        image_id = file_name
    else:
        raise Flaw(
            f"no image is named in {name_some(record) or 'this empty record'}. "
            "Give each caption an image_id or a file_name."
        )
    if file_name is None and is_image_name(image_id):
        file_name = image_id
    if not fields.captions:
        raise Flaw(
            f"image {image_id} has no caption among {name_some(record)}. Name that field caption."
        )
    split = None if fields.split is None else as_label(record[fields.split])
    entry = Entry(image_id, _captions(record, fields.captions), file_name, split)
    # In results, a plain id is too often a row's number to be trusted over a file name.
    result_id = (file_name or image_id) if fields.image_id is None else image_id
    if result_id == image_id and fields.candidates == fields.captions:
        return entry
    return entry._replace(as_result=(result_id, _captions(record, fields.candidates)))


def _captions(record: Mapping[Any, object], keys: tuple[Any, ...]) -> list[str | None]:
    if len(keys) == 1:
        return as_captions(record[keys[0]])
    # Images with fewer captions leave some columns empty.
    return [caption for key in keys for caption in as_captions(record[key]) if caption]


def _file_name(record: Mapping[Any, object], fields: Fields) -> str | None:
    if fields.file is None:
        return None
    value = record[fields.file]
    if isinstance(value, Mapping):  # how Hugging Face exports an image column
        value = value.get("path")
    if value is None or value == "":
        return None
    name = as_id(value)
    if not is_image_name(name) and plain(fields.file) == "name":  # as likely a title
        return None
    folder = None if fields.folder is None else as_label(record[fields.folder])
    if folder is None:
        return name
    return folder if is_image_name(folder) else f"{folder}/{name}"


def _by_file_if_ids_number_rows(entries: list[Entry]) -> list[Entry]:
    """A plain ``id`` is the image's only if each file has just one."""
    id_of_file = {entry.file_name: entry.id for entry in entries}
    if None in id_of_file or all(id_of_file[entry.file_name] == entry.id for entry in entries):
        return entries
    return [entry._replace(id=entry.file_name or entry.id) for entry in entries]
