"""Plain containers: a dict from id to captions, pairs of the two, or captions by position."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from tellapart.data.layouts.entry import Entry, Flaw, as_captions, as_id, describe
from tellapart.data.layouts.fields import fields_of
from tellapart.data.layouts.records import read_record
from tellapart.data.names import is_image_name


def read_pairs(pairs: Iterable[Sequence[object]]) -> list[Entry]:
    """Read ``(id, captions)`` pairs, such as a dict's items."""
    entries = []
    for key, value in pairs:
        try:
            entries.append(_entry(as_id(key), value))
        except Flaw as flaw:
            raise flaw.at(f"image {describe(key)}") from None
    return entries


def _entry(image_id: str, value: object) -> Entry:
    if isinstance(value, Mapping) and fields_of(tuple(value)).captions:
        return read_record({**value, "image_id": image_id})
    return Entry(image_id, as_captions(value), image_id if is_image_name(image_id) else None)


def read_list(items: Sequence[Any]) -> list[Entry]:
    """Read ``[id, caption]`` pairs, or else captions whose ids are their positions from 0."""
    return read_pairs(items if all(map(_is_pair, items)) else enumerate(items))


def _is_pair(item: object) -> bool:
    if not isinstance(item, list | tuple) or len(item) != 2:
        return False
    key = item[0]
    if isinstance(key, str):  # two references would look the same, but for this
        return key.isdigit() or is_image_name(key) or isinstance(item[1], list | tuple)
    return isinstance(key, Integral) or getattr(key, "ndim", None) == 0
