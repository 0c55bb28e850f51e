"""Work out which of a dataset's images a name in another file means."""

import re
from collections.abc import Callable, Iterable, Sequence

from tellapart.data.dataset import Dataset
from tellapart.data.names import (
    base_name,
    folded,
    folder_name,
    in_different_splits,
    is_image_name,
    number_in,
    stem,
)

Spelling = Callable[[str], str | None]

_BARE_NUMBER = re.compile(r"[0-9]+(\.0+)?")


def match_ids(names: Iterable[str], dataset: Dataset) -> dict[str, str]:
    """Map each name to the id of the one image that it means; names that mean none are left out.

    A name may be an id, or a file name with or without its folder and extension.
    """
    names, ids = list(names), dataset.ids
    if set(ids).issuperset(names):
        return {name: name for name in names}
    files = [example.file_name or example.id for example in dataset.examples]
    folders = set(map(folder_name, files))

    def reading(known: Sequence[str], spelling: Spelling) -> dict[str, str]:
        rows = _rows_by_spelling(known, spelling)
        return {
            name: ids[row]
            for name in names
            if (row := rows.get(spelling(name))) is not None
            and (name == ids[row] or not _is_another_file(name, files[row], folders))
        }

    readings = [
        *(reading(ids, spelling) for spelling in (str, number_in)),
        *(reading(files, spelling) for spelling in (str, folded, _last_two_parts, base_name)),
        *(reading(files, spelling) for spelling in (stem, number_in)),
    ]
    # 7 could be image 7 or 7.jpg, which need not be the same, so all numbers are read one way.
    numbers = set(filter(_BARE_NUMBER.fullmatch, names))
    for_numbers = max(readings, key=lambda found: len(numbers & found.keys()))
    matched = {}
    for name in names:
        options = (for_numbers,) if name in numbers else readings
        if (found := next((option for option in options if name in option), None)) is not None:
            matched[name] = found[name]
    return matched


def _rows_by_spelling(known: Sequence[str], spelling: Spelling) -> dict[str | None, int | None]:
    """Each spelling's row; None where two rows share it."""
    rows: dict[str | None, int | None] = {None: None}
    for row, key in enumerate(map(spelling, known)):
        rows[key] = None if key in rows else row
    return rows


def _last_two_parts(name: str) -> str:
    return f"{folder_name(name)}/{base_name(name)}"


def _is_another_file(name: str, file: str, folders: set[str]) -> bool:
    """cats/1.jpg is not dogs/1.jpg, and 7.jpg is not the image with id 7 whose file is 8.jpg."""
    if not (is_image_name(name) and is_image_name(file)):
        return False
    if stem(name) != stem(file):
        return number_in(name) != number_in(file)
    folder = folder_name(name)
    elsewhere = folder in folders and folder not in ("", folder_name(file))
    return elsewhere or in_different_splits(name, file)
