"""A training curve as TensorBoard's event files.

Each epoch is a file of its own, written whole. TensorBoard takes them up as they come, and a job
that is killed and resumed leaves no point torn or doubled, as one growing file would.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from tellapart.core.storage import write_bytes

EVENTS, PREFIX = "tensorboard", "events.out.tfevents."


@dataclass
class EventLog:
    folder: Path
    began: float  # an event's time is this plus the seconds of training, so pauses do not show
    written: int = 0

    def catch_up(self, curve: Sequence[Mapping[str, Any]]) -> None:
        for row in curve[self.written :]:
            self.written += 1
            write_bytes(self.folder / f"{PREFIX}{self.written:06}", self._file_of(row))

    def _file_of(self, row: Mapping[str, Any]) -> bytes:
        event = Event(step=row["step"], wall_time=self.began + row["seconds"])
        event.summary.value.add(tag=f"loss/{row['stage']}", simple_value=row["loss"])
        for key in "cider", "ciderbtw":
            event.summary.value.add(tag=f"validation/{key}", simple_value=row[key])
        content = io.BytesIO()
        for record in Event(wall_time=event.wall_time, file_version="brain.Event:2"), event:
            RecordWriter(content).write(record.SerializeToString())
        return content.getvalue()


def forget_events(out: Path) -> None:
    for file in out.glob(f"{EVENTS}/*/{PREFIX}*"):
        file.unlink()
