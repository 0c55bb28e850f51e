"""The captions that a folder has already: no new file replaces or hides them unasked."""

import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from contextvars import Context
from pathlib import Path

from tellapart.core.errors import DataError, OutputError, name_some, warn
from tellapart.core.storage import check_writable, is_earlier_output, is_same_file, lies_in
from tellapart.data import Dataset, Reading, read_dataset
from tellapart.data.folders import KNOWN_NAMES
from tellapart.data.stores import TextSidecars


def check_sidecars(
    sidecars: TextSidecars, dataset: Dataset, others: Iterable[Path | None], overwrite: bool
) -> None:
    """``others`` are the command's other files, read or written."""
    sidecars.check_distinct()
    taken = [*filter(None, others), *(file for file, _ in dataset.origins if file.is_file())]
    for file in sidecars.files.values():
        if any(
            file.name.lower() == path.name.lower() and is_same_file(file, path) for path in taken
        ):
            raise OutputError(f"{file} cannot also be a sidecar. Use another name or --extension.")
        if overwrite or not file.exists():
            check_writable(file)
    if dataset.folder is None and (present := _present(Path(dataset.source))):
        tables = (file for file in _foreign(present) if file.is_file())
        if hidden := [file for file in tables if _rank(file) == len(KNOWN_NAMES)]:
            warn(
                f"With sidecars in it, {dataset.source} is read from those. To use the captions "
                f"in {name_some(hidden)}, give that file, or name it captions{hidden[0].suffix}."
            )


def has_foreign_table(folder: Path, reading: Reading) -> bool:
    """Whether the folder is a dataset, whose captions are in a file that we did not write."""
    present = _present(folder, reading)
    return present is not None and any(file.is_file() for file in _foreign(present))


def check_table(table: Path, folders: Iterable[Path], carried: Mapping[str, str]) -> None:
    """A folder is read from its file of the best-known name. ``carried`` go into the table."""
    if _rank(table) == len(KNOWN_NAMES) or table.exists():
        return
    texts = set(carried.values())
    for folder in (folder for folder in folders if folder.is_dir() and lies_in(table, folder)):
        if not (present := _present(folder)):
            continue
        sources = [file for file in _foreign(present) if _rank(file) >= _rank(table)]
        own = {e.id: " ".join(" ".join(e.captions).split()) for e in present.examples}
        if sources and (hidden := [i for i, text in own.items() if text and text not in texts]):
            raise OutputError(
                f"{table} would hide the captions that {name_some(hidden)} have in "
                f"{name_some(sources)}, since a folder is read from a file of that name. Use "
                "another name or folder; or, to keep sidecars' captions in the table, --sidecar."
            )


def _present(folder: Path, reading: Reading | None = None) -> Dataset | None:
    with suppress(DataError), warnings.catch_warnings(action="ignore"):
        return Context().run(read_dataset, folder, reading) if folder.is_dir() else None  # no notes
    return None


def _foreign(dataset: Dataset) -> list[Path]:
    """Where its captions are, but for our own tables. The folder stands for its sidecars."""
    return sorted({file for file, _ in dataset.origins if not is_earlier_output(file, "table")})


def _rank(file: Path) -> int:
    differs = [file.is_dir() or not re.fullmatch(name, file.name.lower()) for name in KNOWN_NAMES]
    return [*differs, False].index(False)
