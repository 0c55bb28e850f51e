"""What the user knows about each image, from the chosen columns of a table and from no other."""

from collections import defaultdict
from collections.abc import Sequence

from tellapart.core.errors import DataError, name_some
from tellapart.data.fields import find, leaves
from tellapart.data.names import folded
from tellapart.data.stores import Table

MOST_CHARACTERS = 1000


def context_by_image(table: Table, names: Sequence[str]) -> dict[str, set[str]]:
    """A photograph that several products share has several."""
    known = defaultdict(set)
    for row, line in context_by_row(table, names).items():
        known[table.images[row]].add(line)
    return dict(known)


def context_by_row(table: Table, names: Sequence[str]) -> dict[int, str]:
    """Each row's cells as one line of text, with their columns' names if there are several."""
    columns = {field: _carried_down(table, field) for field in _fields(table, names)}
    lines = {}
    for row, image in table.images.items():
        cells = {field: texts[row] for field, texts in columns.items() if texts[row]}
        parts = cells.values() if len(cells) == 1 else (f"{f}: {c}" for f, c in cells.items())
        if len(line := "; ".join(parts)) > MOST_CHARACTERS:
            raise DataError(
                f"{table.path} says more than {MOST_CHARACTERS:,} characters of {image}. "
                "Name shorter columns with --context-field."
            )
        if line:
            lines[row] = line
    return lines


def _fields(table: Table, names: Sequence[str]) -> list[str]:
    records = table.records
    # A column with no name and nothing in it is a spreadsheet's trailing separator.
    paths = {name: None for row in records.rows[:100] for name, _ in leaves(row)}
    others = [
        f for f in paths if f != table.image_field and (not f.isdigit() or any(table.texts(f)))
    ]
    if missing := [name for name in names if not find(records, name)]:
        raise DataError(
            f"{table.path} has no {name_some(missing)}. It has {name_some(others, 40)}."
        )
    if names or len(others) == 1:
        return [field for name in names for field in find(records, name)] or others
    titles = map(records.named, ("title", "producttitle", "productname", "name"))
    if title := next((title for title in titles if title in others), None):
        return [title]
    raise DataError(
        f"It is not clear which column of {table.path} the captions may use: it has "
        f"{name_some(others, 40) or 'no other'}. Name each with --context-field."
    )


def _carried_down(table: Table, field: str) -> list[str]:
    """Shopify gives what holds for a whole product in the first of its rows alone."""
    texts, handle = table.texts(field), table.records.named("handle", "urlhandle")
    if handle is None:
        return texts
    first: dict[str | int, str] = {}
    handles = (folded(own) or row for row, own in enumerate(table.texts(handle)))
    products = [first.setdefault(own, text) for own, text in zip(handles, texts, strict=True)]
    # A colour varies among a product's rows, so a row without one is not the first row's colour.
    varies = any(text not in ("", own) for text, own in zip(texts, products, strict=True))
    return texts if varies else products
