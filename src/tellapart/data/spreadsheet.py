"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Literal

# Spreadsheets skip leading white space, and some accept the full-width signs too.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. Text that would run as a formula gets an apostrophe in front; numbers don't."""
    return "".join(_line([guarded(cell) for cell in row]) for row in rows)


def as_inert_path(name: str) -> str:
    """A relative path that needs no apostrophe, at which other programs would lose the file."""
    return f"./{name}" if _FORMULA.match(name) else name


def as_cell(text: str, separator: str) -> str:
    """One cell, guarded and quoted as ``csv_text`` has it."""
    return _line([guarded(text)], separator).removesuffix("\n") if text else ""


def _line(cells: list[str], separator: str = ",") -> str:
    # A program may split at another mark, and there an unquoted "a;=b" would start a formula.
    split_elsewhere = any(mark in cell for cell in cells for mark in ",;\t".replace(separator, ""))
    quoting: Literal[0, 1] = csv.QUOTE_ALL if split_elsewhere else csv.QUOTE_MINIMAL
    line = io.StringIO()
    csv.writer(line, delimiter=separator, quoting=quoting).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def guarded(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """The text that ``csv_text`` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
