"""Scores as tables for a terminal, Markdown and a spreadsheet. Names stay plain text."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tellapart.core.errors import visible
from tellapart.data.spreadsheet import csv_text
from tellapart.scoring.system_scores import Interval, SystemScores

SCALE = "Scores are x 100, except Unique, Vocabulary and Length. CIDEr is CIDEr-D."
SIGNIFICANCE = 0.05

_TERMINAL_WIDTH = 100
_GAP = "  "


class Row(NamedTuple):
    label: str
    cells: list[str]
    is_detail: bool = False  # says more about the row above


def by_group(systems: Sequence[SystemScores]) -> dict[str | None, list[SystemScores]]:
    """The systems' scores on each group of images, and then under None on all of them."""
    return {
        group: [one.groups[group] for one in systems if group in one.groups]
        for group in dict.fromkeys(group for one in systems for group in one.groups)
    } | {None: list(systems)}


def label_of(system: SystemScores, group: str | None) -> str:
    return visible(system.name if group is None else f"{system.name} ({group})")


def system_rows(systems: Sequence[SystemScores], headings: Mapping[str, str]) -> list[Row]:
    rows = [Row("System", list(headings.values()))]
    for group, system in _each(systems):
        rows.append(Row(label_of(system, group), _cells(system.scores, headings, number)))
        change = visible(f"difference from {system.against}") if system.against else "difference"
        details: list[tuple[str, Mapping[str, Any], Callable[[Any], str]]] = [
            ("95% interval", system.intervals, bracketed),
            (change, system.differences if system.p_values else {}, _signed),
            ("p", system.p_values, lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
        ]
        rows += [
            Row(label, _cells(values, headings, write), is_detail=True)
            for label, values, write in details
            if values
        ]
    return rows


def image_rows(systems: Sequence[SystemScores], headings: Mapping[str, str]) -> list[Row]:
    keys = next(iter(systems[0].per_image.values()))
    rows = [Row("Image", [headings.get(key, key.capitalize()) for key in keys])]
    for image in systems[0].per_image:
        for system in systems:
            label = image if len(systems) == 1 else f"{image} ({system.name})"
            rows.append(Row(visible(label), _cells(system.per_image[image], keys, number)))
    return rows


def plain(rows: Sequence[Row], signature: str) -> str:
    """Columns that do not fit the terminal go on in a block below."""
    from tabulate import tabulate

    labels = [_GAP * row.is_detail + row.label for row in rows]
    margin = max(map(len, labels))
    columns = zip(*(row.cells for row in rows), strict=True)
    widths = [len(_GAP) + max(map(len, column)) for column in columns]
    blocks = [
        tabulate(
            [
                [label.ljust(margin), *row.cells[block]]
                for label, row in zip(labels, rows, strict=True)
                if any(row.cells[block])
            ],
            tablefmt="plain",
            colglobalalign="right",
            colalign=["left"],
            disable_numparse=True,
            preserve_whitespace=True,
        )
        for block in _blocks(widths, _TERMINAL_WIDTH - margin)
    ]
    return "\n\n".join([*blocks, f"{SCALE}\n{signature}"])


def _blocks(widths: Sequence[float], room: float) -> list[slice]:
    """Runs of columns that fit side by side."""
    starts = [0]
    for place in range(1, len(widths)):
        if sum(widths[starts[-1] : place + 1]) > room:
            starts.append(place)
    return [slice(*ends) for ends in pairwise([*starts, len(widths)])]


def markdown(rows: Sequence[Row], signature: str) -> str:
    lines = []
    for row in rows:
        label = markdown_text(row.label)
        lines.append(f"| {' | '.join([f'*{label}*' if row.is_detail else label, *row.cells])} |")
    rule = "|---|" + "---:|" * len(rows[0].cells)
    return "\n".join([lines[0], rule, *lines[1:], "", SCALE, "", f"`{signature}`"])


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$:@]", r"\\\g<0>", visible(text))


def csv(systems: Sequence[SystemScores], signature: str, *, per_image: bool) -> str:
    """Unrounded, under the scores' keys."""
    records: list[dict[str, object]] = []
    for group, system in _each(systems):
        if per_image:
            records += [
                {"system": system.name, "image_id": image}
                | {key: number(v) if isinstance(v, list) else v for key, v in scores.items()}
                | {"signature": signature}
                for image, scores in system.per_image.items()
            ]
            continue
        record: dict[str, object] = {"system": system.name}
        record |= {"group": group} if any(one.groups for one in systems) else {}
        record |= {"images": system.images} | system.scores
        for key, (low, high) in system.intervals.items():
            record |= {f"{key}_low": low, f"{key}_high": high}
        record |= {"against": system.against} if system.against else {}
        record |= {f"{key}_difference": value for key, value in system.differences.items()}
        record |= {f"{key}_p": value for key, value in system.p_values.items()}
        records.append(record | {"signature": signature})
    columns = list(dict.fromkeys(key for record in records for key in record))
    columns.sort(key="signature".__eq__)
    return csv_text([columns, *(map(record.get, columns) for record in records)]).rstrip("\n")


def _each(systems: Sequence[SystemScores]) -> list[tuple[str | None, SystemScores]]:
    return [(group, system) for group, own in by_group(systems).items() for system in own]


def _cells(
    values: Mapping[str, Any], keys: Mapping[str, object], write: Callable[[Any], str]
) -> list[str]:
    return [write(values[key]) if key in values else "" for key in keys]


def number(value: float | list[str]) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return str(value) if isinstance(value, int) else f"{value:.1f}"


def _signed(value: float) -> str:
    return f"{value:+}" if isinstance(value, int) else f"{value:+z.1f}"


def bracketed(ends: Interval) -> str:
    return f"[{ends[0]:.1f}, {ends[1]:.1f}]"
