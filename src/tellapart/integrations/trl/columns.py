"""What TRL gives a reward, in the shapes that datasets have: texts, chat messages, pictures."""

import hashlib
import io
import os
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from tellapart.core.errors import DataError
from tellapart.data.images import in_rgb, load_image
from tellapart.text.wrappers import without_wrappers

Completion = str | Sequence[Mapping[str, Any]]  # text, or chat messages


def column(columns: Mapping[str, Any], name: str) -> Sequence[Any]:
    if name not in columns:
        raise DataError(f"The reward needs the dataset's column {name!r}, and got {[*columns]}.")
    return list(columns[name])


def text_of(completion: Completion) -> str:
    """Of a conversation, the last thing said. Reasoning and answer tags are no part of it."""
    if isinstance(completion, str):
        return without_wrappers(completion)
    said = [turn.get("content") or "" for turn in completion if turn.get("role") != "tool"]
    last = said[-1] if said else ""
    return text_of(last if isinstance(last, str) else " ".join(p.get("text") or "" for p in last))


def texts_in(row: Any, name: str) -> list[str]:
    """A caption, a chat message, a conversation, or a list of any of those."""
    if isinstance(row, str):
        return [text_of(row)]
    if isinstance(row, Mapping) and row.get("role") and row.get("content"):
        return [text_of([row])] if row["role"] == "assistant" else []
    if isinstance(row, list | tuple):
        return [text for item in row for text in texts_in(item, name)]
    raise DataError(
        f"Each row of the column {name!r} must be a caption, a chat message or a list of them, "
        f"and one holds {row!r:.60}."
    )


def pictures_in(columns: Mapping[str, Any], name: str) -> list[Image.Image]:
    """Each row's picture. Of a column of lists, such as TRL's ``images``, the first."""
    rows = column(columns, name if name in columns else f"{name}s")
    firsts = (row[0] if row and isinstance(row, list | tuple) else row for row in rows)
    return [picture_in(first, name) for first in firsts]


def picture_in(value: object, name: str) -> Image.Image:
    """A picture, its path, or a `datasets` image that has not been decoded."""
    if isinstance(value, Mapping) and value.get("bytes"):
        value = Image.open(io.BytesIO(value["bytes"]))
    path = value.get("path") if isinstance(value, Mapping) else value
    if isinstance(path, str | os.PathLike):
        return load_image(path)
    if isinstance(value, Image.Image):
        return in_rgb(value)
    raise DataError(f"The column {name!r} must hold pictures or their paths, not {value!r:.60}.")


def key_of(picture: Image.Image) -> str:
    """The same for equal pictures: GRPO repeats each row for all of its completions."""
    return hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()[:32]
