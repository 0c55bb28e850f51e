"""Our own table: each image's caption and its verdict."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from tellapart.captioning.verdicts import Captions
from tellapart.core.storage import write_text
from tellapart.data import Dataset, write_results
from tellapart.data.spreadsheet import as_inert_path, csv_text

COLUMNS = (
    "file_name",
    "text",
    "look_alike",
    "tells_apart",
    "confused_with",
    "reason",
    "unsupported",
    "confidence",
)


def write_table(out: Path, captions: Captions, dataset: Dataset) -> None:
    paths = {e.id: e.path for e in dataset.examples if e.path and not e.packed}
    rows = _rows(captions, _file_names(paths, out.absolute().parent))
    if out.suffix.lower() == ".json":
        write_results(out, captions)
    elif out.suffix.lower() == ".jsonl":
        records = (dict(zip(COLUMNS, row, strict=True)) for row in rows)
        write_text(out, "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records))
    else:
        cells = ([as_inert_path(str(file)), *rest] for file, *rest in rows)
        write_text(out, "\ufeff" + csv_text([COLUMNS, *cells]))  # Excel needs the mark for UTF-8


def _file_names(paths: Mapping[str, Path], home: Path) -> dict[str, str]:
    """A metadata.jsonl names images from its own folder, if that holds them all."""
    home, files = home.resolve(), {i: p.parent.resolve() / p.name for i, p in paths.items()}
    if not all(file.is_relative_to(home) for file in files.values()):
        return {}
    return {image: file.relative_to(home).as_posix() for image, file in files.items()}


def _rows(captions: Captions, names: Mapping[str, str]) -> Iterator[list[object]]:
    def named(image: str | None) -> str:
        return "" if image is None else names.get(image, image)

    for image, text in captions.items():
        verdict = captions.verdicts[image]
        apart, confused = verdict.tells_apart, named(verdict.confused_with)
        why = verdict.reason or "", "; ".join(verdict.unsupported), verdict.confidence
        yield [named(image), text, named(verdict.look_alike), apart, confused, *why]
