"""A study is one SQLite file: its design, pictures, participants and answers."""

import hashlib
import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tellapart.core.errors import ConfigError, DataError, OutputError
from tellapart.core.formats import STUDY
from tellapart.core.storage import atomic_path, is_earlier_output
from tellapart.web.study.design import Item, Plan, Trial

APPLICATION_ID = int.from_bytes(b"TLAP")
SECONDS_TO_WAIT_FOR_A_LOCK = 30
SMALLEST_PAGE = 512  # bytes; an SQLite file is whole pages

# Metric name -> system -> image -> value. Lower is more distinctive for all of them.
Measures = Mapping[str, Mapping[str, Mapping[str, float]]]

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {STUDY.version};
CREATE TABLE design (json TEXT NOT NULL);
CREATE TABLE pictures (image TEXT PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE participants (participant INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE);
CREATE TABLE trials (
    participant INTEGER NOT NULL, position INTEGER NOT NULL, protocol TEXT NOT NULL,
    target TEXT NOT NULL, images TEXT NOT NULL, systems TEXT NOT NULL,
    PRIMARY KEY (participant, position)
);
CREATE TABLE answers (
    participant INTEGER NOT NULL, position INTEGER NOT NULL,
    answer TEXT NOT NULL, answered_at TEXT NOT NULL,
    PRIMARY KEY (participant, position)
);
"""


@dataclass(frozen=True)
class Answer:
    trial: Trial
    values: tuple[int, ...]
    answered_at: str


def write_study(
    path: Path,
    plan: Plan,
    items: Sequence[Item],
    trials: Sequence[Trial],
    pictures: Mapping[str, bytes],
    measures: Measures,
    signature: str,
) -> None:
    design = {
        "plan": asdict(plan),
        "items": [asdict(item) for item in items],
        "measures": measures,
        "signature": signature,
    }
    # Links do not come from the seed: whoever knows the command must not be able to make them.
    tokens = [(number + 1, secrets.token_urlsafe(16)) for number in range(plan.participants)]
    rows = [
        (t.participant, t.position, t.protocol, _text(t.target), _text(t.images), _text(t.systems))
        for t in trials
    ]
    try:
        with atomic_path(path) as scratch, closing(sqlite3.connect(scratch)) as db, db:
            db.executescript(_SCHEMA)
            db.execute("INSERT INTO design VALUES (?)", [_text(design)])
            db.executemany(
                "INSERT INTO pictures VALUES (?, ?)",
                [(_text(image), jpeg) for image, jpeg in pictures.items()],
            )
            db.executemany("INSERT INTO participants VALUES (?, ?)", tokens)
            db.executemany("INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?)", rows)
    except sqlite3.Error as error:
        raise OutputError(f"Cannot write {path}: {error}.") from error


class Study:
    """An existing study. Threads may share one, and processes may share its file."""

    def __init__(self, path: Path) -> None:
        try:
            is_file = path.is_file()
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from error
        if not is_file:
            raise DataError(f"There is no study at {path}. Make one with `tellapart study create`.")
        self.path = path
        # SQLite's own waiting is by polling, which can starve one of many writers.
        self._turn = threading.Lock()
        self._check_format()
        with self._parsing("design"):
            [(stored,)] = self._rows("SELECT json FROM design")
            design = STUDY.checked(json.loads(stored), path)
            plan = design["plan"]
            self.plan = Plan(**plan | {key: tuple(plan[key]) for key in ("systems", "protocols")})
            self.items = {item["image"]: Item(**item) for item in design["items"]}
        with self._parsing("participants"):
            self._first_token = self._rows("SELECT token FROM participants")[0][0]
        self.measures: Measures = design["measures"]
        self.signature: str = design["signature"]
        # The key of the organiser's preview, which only someone with the file can work out.
        self.preview = hashlib.sha256(f"{stored}{self.links()}".encode()).hexdigest()[:32]

    def links(self) -> list[str]:
        """Each participant's private path on the server, in order."""
        rows = self._rows("SELECT token FROM participants ORDER BY participant")
        return [f"/p/{token}/" for (token,) in rows]

    def was_made_anew(self) -> bool:
        return self.participant(self._first_token) is None

    def participant(self, token: str) -> int | None:
        """The preview borrows the trials of the first participant who has any."""
        if token == self.preview:
            rows = self._rows("SELECT min(participant) FROM trials")
        else:
            rows = self._rows("SELECT participant FROM participants WHERE token = ?", token)
        return rows[0][0] if rows else None

    def progress(self, participant: int | None = None) -> tuple[int, int]:
        """How many trials are answered, and how many there are: one participant's, or all."""
        where, values = ("", []) if participant is None else ("WHERE participant=?", [participant])
        [(done, total)] = self._rows(
            "SELECT count(answer), count(*) FROM trials "
            f"LEFT JOIN answers USING (participant, position) {where}",
            *values,
        )
        return done, total

    def protocols(self, participant: int) -> list[tuple[str, int]]:
        """Those that this participant meets, in order, each with its number of trials."""
        return self._rows(
            "SELECT protocol, count(*) FROM trials WHERE participant = ? "
            "GROUP BY protocol ORDER BY min(position)",
            participant,
        )

    def trial(self, participant: int, position: int) -> Trial:
        query = "SELECT * FROM trials WHERE participant = ? AND position = ?"
        with self._parsing("trials"):
            return _trial(*self._rows(query, participant, position)[0])

    def picture(self, image: str) -> bytes:
        return bytes(self._rows("SELECT jpeg FROM pictures WHERE image = ?", _text(image))[0][0])

    def record(self, trial: Trial, values: Sequence[int]) -> bool:
        """Whether this answer is the one on disk: a trial keeps the first that it was given."""
        key, given = (trial.participant, trial.position), _text(list(values))
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        try:
            with self._connection() as db:
                db.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", (*key, given, now))
                query = "SELECT answer FROM answers WHERE participant = ? AND position = ?"
                return db.execute(query, key).fetchall() == [(given,)]
        except sqlite3.Error as error:
            raise OutputError(f"Cannot save an answer in {self.path}: {error}.") from error

    def answers(self) -> list[Answer]:
        rows = self._rows(
            "SELECT trials.*, answer, answered_at FROM trials "
            "JOIN answers USING (participant, position) ORDER BY participant, position"
        )
        with self._parsing("answers"):
            answers = [Answer(_trial(*t), tuple(json.loads(given)), at) for *t, given, at in rows]
        for trial in (answer.trial for answer in answers):
            if trial.target not in self.items or not set(trial.systems) <= set(self.plan.systems):
                raise DataError(f"{self.path} is damaged: its design lacks what a trial showed.")
        return answers

    def is_whole_and_unanswered(self) -> bool:
        is_whole = self._rows("PRAGMA quick_check") == [("ok",)]
        return is_whole and not self._rows("SELECT 1 FROM answers LIMIT 1")

    @contextmanager
    def _parsing(self, table: str) -> Iterator[None]:
        try:
            yield
        except (ConfigError, IndexError, TypeError, ValueError) as error:
            raise DataError(
                f"{self.path} is damaged: its table of {table} is cut, empty or altered. "
                "Go back to a copy of the study."
            ) from error

    def _check_format(self) -> None:
        if self._rows("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise DataError(f"{self.path} is not a tellapart study.")
        [(version,)] = self._rows("PRAGMA user_version")
        STUDY.check_version(version, self.path)

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            with self._connection() as db:
                return db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise DataError(
                f"Cannot read {self.path} as a study: {error}. "
                "Give the file that `tellapart study create` wrote."
            ) from error

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        # The rollback journal, unlike WAL, leaves every committed answer in the file itself,
        # so a copy taken after a crash has them all.
        address = f"{self.path.resolve().as_uri()}?mode=rw"
        if not address.startswith("file:///"):  # SQLite takes a Windows share only as a path
            address = address.replace("file://", "file:////", 1)
        with (
            self._turn,
            closing(sqlite3.connect(address, timeout=SECONDS_TO_WAIT_FOR_A_LOCK, uri=True)) as db,
        ):
            db.execute("PRAGMA synchronous = EXTRA")
            with db:
                yield db


def may_hold_answers(path: Path) -> bool:
    try:
        return not Study(path).is_whole_and_unanswered()
    except DataError:
        # A study that is cut short keeps its beginning, and one that is written over, its size.
        with suppress(OSError):
            size = path.stat().st_size if path.is_file() else 0
            return size > 0 and (size % SMALLEST_PAGE == 0 or is_earlier_output(path, "study"))
        return False


def _text(value: object) -> str:
    """ASCII JSON, because SQLite refuses the lone surrogates that a file name can hold."""
    return json.dumps(value)


def _trial(participant: int, position: int, protocol: str, *stored: str) -> Trial:
    target, images, systems = map(json.loads, stored)
    return Trial(participant, position, protocol, target, tuple(images), tuple(systems))
