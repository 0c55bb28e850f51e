"""What every layout is read into before any field is chosen: records with named fields."""

import json
import re
import reprlib
from ast import literal_eval
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, TypeGuard, TypeVar

from tellapart.core.errors import DataError

T = TypeVar("T")

_QUOTED = r"""(?:'(?>(?:[^'\\]|\\.)*)'|"(?>(?:[^"\\]|\\.)*)")"""
_LIST_OF_TEXTS = re.compile(rf"\[\s*+(?>(?:{_QUOTED}\s*+,?\s*+)+)\]")
_STRUCTURE = re.compile(r"""(?:\[\s*+\{?|\{)\s*+["']""")


class Flaw(Exception):
    """Something wrong in a file. Whoever knows the file's name turns it into a DataError."""

    def __init__(self, problem: str, place: str = "") -> None:
        self.problem, self.place = problem, place


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    try:
        yield
    except Flaw as flaw:
        raise DataError(f"{source}{flaw.place and ', '}{flaw.place}: {flaw.problem}") from None
    except RecursionError:
        raise DataError(f"{source} is nested too deeply to hold captions.") from None


def describe(value: object) -> str:
    return "null" if value is None else reprlib.repr(value)


def is_collection(value: object) -> TypeGuard[Iterable[Any]]:
    is_single = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_single


@lru_cache(maxsize=1024)
def plain(name: object) -> str:
    """Case, spaces and punctuation in a name do not count."""
    return re.sub(r"[\W_]+", "", str(name).lower())


@dataclass
class Records:
    rows: Sequence[Mapping[Any, Any]]
    unit: str = "entry"  # what a message calls a row
    numbers: Sequence[object] = ()  # and which, if not its position from 1
    id_field: Any = None  # these two are set where the layout says which they are
    caption_field: Any = None

    def __post_init__(self) -> None:
        for kind in (kind for kind in set(map(type, self.rows)) if not issubclass(kind, Mapping)):
            row = list(map(type, self.rows)).index(kind)
            raise Flaw(f"{describe(self.rows[row])} is not a record of fields.", self.place(row))

    @cached_property
    def fields(self) -> dict[Any, None]:
        """The names that any row has, in order."""
        return dict.fromkeys(chain.from_iterable(self.rows))

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row] if self.numbers else row + 1}"

    def named(self, *names: str) -> Any:
        """The field that has the first of these names, or None."""
        by_name = {plain(field): field for field in reversed(self.fields)}
        return next((by_name[name] for name in names if name in by_name), None)

    def values(self, field: Any) -> list[Any]:
        """Each row's value for a field, or at a dotted path; None where it has none."""
        if field is None:
            return [None] * len(self.rows)
        if field in self.fields:
            return [record.get(field) for record in self.rows]
        return [_at(record, str(field).split(".")) for record in self.rows]

    def converted(self, values: Iterable[Any], convert: Callable[[Any], T]) -> list[T]:
        """Convert one value a row. A flaw is given its row's place."""
        done: list[T] = []
        try:
            done.extend(map(convert, values))
        except Flaw as flaw:
            raise Flaw(flaw.problem, self.place(len(done))) from None
        return done


def _at(value: object, path: Sequence[str]) -> object:
    if not path:
        return value
    value = parsed(value)
    if not isinstance(value, list):
        return _at(value.get(path[0]), path[1:]) if isinstance(value, Mapping) else None
    if path[0].isdecimal():
        return _at(next(iter(value[int(path[0]) :]), None), path[1:])
    return [found for item in value if (found := _at(item, path)) is not None] or None


def parsed(cell: object) -> object:
    """The list or record that a cell spells out, in JSON or as Python prints it; else the cell."""
    if isinstance(cell, str) and cell[:1] in "[{" and _STRUCTURE.match(cell):
        with suppress(ValueError):
            return json.loads(cell)
        with suppress(SyntaxError, ValueError, TypeError, MemoryError):
            if _LIST_OF_TEXTS.fullmatch(cell):  # NumPy leaves out the commas
                return list(map(literal_eval, re.findall(_QUOTED, cell)))
            return literal_eval(cell)
    return cell
