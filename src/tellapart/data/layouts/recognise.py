"""Choose a reader by what a file holds, whatever the file is called."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tellapart.data.files import read_text
from tellapart.data.layouts.entry import Entry, Flaw
from tellapart.data.layouts.flickr import read_token_file
from tellapart.data.layouts.structured import read_json, read_object
from tellapart.data.layouts.tables import read_table
from tellapart.errors import DataError

_JSON_START = re.compile(r'\s*+(?:\{|\[\s*+(?:[\[\]{"]|null|\Z))')


def entries_in_file(path: Path) -> list[Entry]:
    text = _unfenced(read_text(path))
    with _blamed_on(str(path)):
        if not text or text.isspace():
            raise Flaw("the file is empty.")
        if _JSON_START.match(text) or path.suffix.lower() in (".json", ".jsonl"):
            return read_json(text)
        return read_token_file(text) or read_table(text)


def _unfenced(text: str) -> str:
    """Text pasted from Markdown, without its fence and with its line numbers unchanged."""
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        return text.rstrip()[text.index("\n") : -3]
    return text


def entries_in_object(content: object, name: str) -> list[Entry]:
    with _blamed_on(name):
        return read_object(content)


@contextmanager
def _blamed_on(source: str) -> Iterator[None]:
    try:
        yield
    except Flaw as flaw:
        where = f"{source}, {flaw.place}" if flaw.place else source
        raise DataError(f"{where}: {flaw.problem}") from None
    except RecursionError:
        raise DataError(f"{source} is nested too deeply to hold captions.") from None
