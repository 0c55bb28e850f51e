"""What the models found about each picture, kept in the cache so that a review needs no wait."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from tellapart.core.storage import cache_folder
from tellapart.data.reading import collector_paused

# `alike` has the look-alikes' paths, `candidates` other captions, and `verdicts` one for each of
# the last few texts that were checked. `api.review` makes them, and the page reads them.
Note = dict[str, Any]

MOST_VERDICTS = 4


@collector_paused()
def read_notes(paths: Mapping[str, Path]) -> dict[str, Note]:
    """Those of the pictures that have not changed since."""
    notes = {}
    with suppress(sqlite3.Error, OSError), _opened() as db:
        query = "SELECT note FROM notes WHERE path = ? AND stamp = ?"
        for image, path in paths.items():
            if row := db.execute(query, _identity(path)).fetchone():
                notes[image] = json.loads(row[0])
    return notes


def write_notes(paths: Mapping[str, Path], notes: Mapping[str, Note]) -> None:
    """If the cache fails, the models find it all again."""
    with suppress(sqlite3.Error, OSError), _opened() as db:
        rows = [(*_identity(paths[image]), json.dumps(note)) for image, note in notes.items()]
        db.executemany("REPLACE INTO notes VALUES (?, ?, ?)", rows)


def merged(old: Note, new: Note) -> Note:
    return old | new | {"verdicts": [*new["verdicts"], *old.get("verdicts", ())][:MOST_VERDICTS]}


def _identity(path: Path) -> tuple[bytes, str]:
    with suppress(OSError):
        status = path.stat()
        return os.fsencode(path), f"{status.st_size} {status.st_mtime_ns}"
    return os.fsencode(path), ""


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_folder() / "review-notes-1.sqlite")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS notes (path PRIMARY KEY, stamp, note)")
        db.execute("BEGIN")
        yield db
