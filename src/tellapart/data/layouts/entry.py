"""What every reader produces, and the checks that its values pass on the way."""

import re
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import PurePath
from typing import NamedTuple, TypeGuard

from tellapart.data.layouts.fields import fields_of

_ODD_SPACE = re.compile(r"(?:[^\S ]|\x00)+")


class Entry(NamedTuple):
    """What one row says about one image. An image may have many rows."""

    id: str
    captions: list[str | None]  # None stands for a null caption
    file_name: str | None = None
    split: str | None = None  # as the file spells it
    # A row with both a prediction and its references reads differently as a result.
    as_result: tuple[str, list[str | None]] | None = None


class Flaw(Exception):
    """Something wrong in a file. Whoever knows the file's name turns it into a DataError."""

    def __init__(self, problem: str, place: str = "") -> None:
        self.problem = problem
        self.place = place

    def at(self, place: str) -> "Flaw":
        return Flaw(self.problem, place)


def describe(value: object) -> str:
    return "null" if value is None else reprlib.repr(value)


def as_id(value: object) -> str:
    """An image's id or file name as text: 42, 42.0 and " 42" are all "42"."""
    if type(value) is int:
        return str(value)
    if isinstance(value, str):
        if value.strip():
            return str(value.strip())
    elif isinstance(value, PurePath):
        return value.as_posix()
    elif isinstance(value, float):
        if value.is_integer():
            return str(int(value))
    elif isinstance(value, Integral) and not isinstance(value, bool):
        return str(int(value))
    elif getattr(value, "ndim", None) == 0 and hasattr(value, "item"):  # a tensor from a batch
        return as_id(value.item())
    raise Flaw(f"{describe(value)} is not an image id. Give a whole number or a file name.")


def as_label(value: object) -> str | None:
    """An optional field's text, such as a split's name."""
    return None if value is None else str(value).strip() or None


def as_captions(value: object) -> list[str | None]:
    """A caption, a list of them, or objects that hold one each."""
    if not isinstance(value, str) and (isinstance(value, list) or _is_collection(value)):
        return list(map(as_caption, value))
    return [as_caption(value)]


def _is_collection(value: object) -> TypeGuard[Iterable[object]]:
    is_single = isinstance(value, Mapping | bytes) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_single


def as_caption(value: object) -> str | None:
    """A caption's text, with plain spaces for all white space and its accents composed."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable():
            return value.strip()
        # JSON can hold half of an emoji, which nothing downstream could encode.
        text = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return _ODD_SPACE.sub(" ", unicodedata.normalize("NFC", text)).strip()
    if value is None or (isinstance(value, float) and value != value):  # pandas's null is NaN
        return None
    if isinstance(value, Mapping) and (keys := fields_of(tuple(value)).captions):
        return as_caption(value[keys[0]])
    raise Flaw(f"the caption is {describe(value)}, and it must be text.")
