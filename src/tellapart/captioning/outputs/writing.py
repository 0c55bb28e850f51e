"""Where captions go: a table, a gallery, and files beside the images."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tellapart.captioning.outputs.overwrite_guard import check_sidecars
from tellapart.captioning.verdicts import Captions
from tellapart.core import progress
from tellapart.core.charsets import decoded
from tellapart.core.errors import ConfigError, OutputError
from tellapart.core.storage import StrPath, check_outputs, write_text
from tellapart.data import Dataset, Reading, write_results
from tellapart.data.files import existing_path, read_bytes
from tellapart.data.spreadsheet import as_inert_path, csv_text
from tellapart.data.stores import TableColumn, TextSidecars, XmpSidecars
from tellapart.models import distributed
from tellapart.models.features.datasets import image_paths
from tellapart.models.listeners.look_alikes import LookAlikes
from tellapart.similar import SimilarSets
from tellapart.web.report.page import write_caption_report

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


def write_table(out: Path, captions: Captions, paths: Mapping[str, Path]) -> None:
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


@dataclass(frozen=True)
class OutputOptions:
    """`tellapart.caption` describes each."""

    out: StrPath | None = None
    report: StrPath | None = None
    sidecar: str | None = None
    xmp: bool = False
    fill: StrPath | None = None
    column: str | None = None
    append: bool = False
    prepend: bool = False
    overwrite: bool = False
    overwrite_sidecars: bool = False

    def __post_init__(self) -> None:
        if self.append + self.prepend + self.overwrite_sidecars > 1:
            raise ConfigError("Give only one of --append, --prepend and --overwrite-sidecars.")
        if (self.append or self.prepend) and self.sidecar is None:
            raise ConfigError("append and prepend need a sidecar, such as '.txt'.")
        if self.column is not None and self.fill is None:
            raise ConfigError("--column goes with --fill.")
        suffix = None if self.out is None else Path(self.out).suffix.lower()
        if self.fill is not None and suffix not in (".csv", ".tsv", ".txt"):
            raise ConfigError("--fill writes a copy of the table. Name that with --out FILE.csv.")
        if self.fill is None and suffix not in (None, ".json", ".jsonl", ".csv"):
            raise ConfigError(f"{self.out} must end in .json (COCO results), .jsonl or .csv.")


class Outputs:
    """Checked before any work. ``kept`` are the captions that these files have already."""

    def __init__(
        self, options: OutputOptions, dataset: Dataset, inputs: Iterable[object], reading: Reading
    ) -> None:
        self.options, self.dataset = options, dataset
        out, report, fill = options.out, options.report, options.fill
        check_outputs({"table": out, "report": report}, [*inputs, fill, dataset], options.overwrite)
        if options.xmp and any(example.packed for example in dataset.examples):
            raise OutputError(f"The images are inside {dataset.source}. Write a table with --out.")
        paths, sidecar = image_paths(dataset), options.sidecar
        self.encoding, replaces = reading.encoding, options.overwrite_sidecars
        self.xmp = XmpSidecars.beside(paths, None, self.encoding, replaces) if options.xmp else None
        self.table = fill and TableColumn(existing_path(fill), dataset, options.column, reading)
        self.sidecars = sidecar and TextSidecars.beside(paths, sidecar, self.encoding)
        self.kept = self.xmp.read() if self.xmp and not replaces else {}
        self.kept |= self.table.read() if self.table else {}
        if self.sidecars:
            files = [Path(f) for f in (out, report, fill, *inputs) if isinstance(f, str | Path)]
            is_changed = options.overwrite_sidecars or options.append or options.prepend
            check_sidecars(self.sidecars, dataset, files, is_changed)
            self.kept |= {} if is_changed else self.sidecars.read()

    def write(self, captions: Captions, look_alikes: LookAlikes) -> None:
        distributed.on_first(lambda: self._write(captions, look_alikes))

    def _write(self, captions: Captions, look_alikes: LookAlikes) -> None:
        options, dataset = self.options, self.dataset
        if self.sidecars and (options.append or options.prepend):
            added = self.sidecars.add(captions, in_front=options.prepend)
            progress.note(f"Added a caption to {added:,} of {len(captions):,} sidecars.")
        elif self.sidecars:
            written = self.sidecars.write(captions, replace=options.overwrite_sidecars)
            _note_sidecars("sidecar", written, len(captions) - written)
        if self.xmp:
            written = self.xmp.write(captions, replace=options.overwrite_sidecars)
            _note_sidecars("XMP sidecar", written, len(captions) - written)
        if options.out is not None and self.table:
            table = self.table.table
            old = table.texts(self.table.field)
            cells = {
                r: captions[i] for r, i in table.images.items() if i in captions and not old[r]
            }
            text = decoded(content := read_bytes(table.path), table.path, self.encoding)
            mark = "" if content == text.encode() else "\ufeff"
            write_text(Path(options.out), mark + self.table.filler(table, cells)(text))
        elif options.out is not None:
            loose = {e.id: e.path for e in dataset.examples if e.path and not e.packed}
            write_table(Path(options.out), captions, loose)
        if options.report is not None:
            sets = {i: look_alikes.nearest[first] for i, first in look_alikes.first_of.items()}
            notes = {image: str(verdict) for image, verdict in captions.verdicts.items()}
            similar, paths = SimilarSets(sets, "image"), image_paths(dataset)
            sure = {
                i: v.confidence for i, v in captions.verdicts.items() if v.confidence is not None
            }
            write_caption_report(Path(options.report), paths, captions, similar, notes, sure)


def _note_sidecars(kind: str, written: int, kept: int) -> None:
    rest = f", and kept {kept:,} that existed (see --overwrite-sidecars)" if kept else ""
    progress.note(f"Wrote {written:,} {kind}{'' if written == 1 else 's'}{rest}.")
