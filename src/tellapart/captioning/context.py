"""What the user knows about each image, from a table."""

from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data import Dataset, Reading, match_ids, read_fields

MOST_CHARACTERS = 1000


def read_context(table: StrPath, dataset: Dataset, reading: Reading) -> dict[str, str]:
    """Each image's cells as one line of text, with their columns' names if it has several."""
    rows = read_fields(table, reading)
    ids = match_ids(rows, dataset)
    if not ids:
        raise DataError(
            f"{table} names none of the images: it has {name_some(rows, 3)}, and they are "
            f"{name_some(dataset.ids, 3)}. Name the column of file names with --id-field."
        )
    if unknown := [name for name in rows if name not in ids]:
        warn(f"{table} has rows for images that are not here: {name_some(unknown)}.")
    known = {image: _as_line(rows[name]) for name, image in ids.items()}
    if long := [image for image, line in known.items() if len(line) > MOST_CHARACTERS]:
        raise DataError(
            f"{table} says more than {MOST_CHARACTERS:,} characters of {name_some(long)}. "
            "Keep only the columns that captions should use."
        )
    return {image: line for image, line in known.items() if line}


def _as_line(cells: dict[str, str]) -> str:
    parts = cells.values() if len(cells) == 1 else (f"{name}: {c}" for name, c in cells.items())
    return " ".join("; ".join(parts).split())
