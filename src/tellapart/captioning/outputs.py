"""Where captions go: a table, a gallery, and files beside the images."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tellapart import progress
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.verdicts import Captions
from tellapart.compute import processes
from tellapart.data import Dataset, write_results
from tellapart.data.sidecar_files import Sidecars
from tellapart.data.spreadsheet import as_inert_path, csv_text
from tellapart.errors import ConfigError
from tellapart.features.datasets import image_paths
from tellapart.report.page import write_caption_report
from tellapart.similar import SimilarSets
from tellapart.storage import StrPath, check_outputs, write_text

COLUMNS = (
    "file_name",
    "text",
    "look_alike",
    "tells_apart",
    "confused_with",
    "reason",
    "unsupported",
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
        why = verdict.reason or "", "; ".join(verdict.unsupported)
        yield [named(image), text, named(verdict.look_alike), apart, confused, *why]


@dataclass(frozen=True)
class Outputs:
    table: Path | None
    report: Path | None

    @classmethod
    def checked(
        cls, out: StrPath | None, report: StrPath | None, inputs: Iterable[object], overwrite: bool
    ) -> "Outputs":
        if out is not None and Path(out).suffix.lower() not in (".json", ".jsonl", ".csv"):
            raise ConfigError(f"{out} must end in .json (COCO results), .jsonl or .csv.")
        check_outputs({"table": out, "report": report}, inputs, overwrite)
        return cls(*(None if path is None else Path(path) for path in (out, report)))

    def write(self, captions: Captions, dataset: Dataset, look_alikes: LookAlikes) -> None:
        if not processes.is_first():
            return
        if self.table:
            loose = {e.id: e.path for e in dataset.examples if e.path and not e.packed}
            write_table(self.table, captions, loose)
        if self.report:
            sets = {
                image: look_alikes.nearest[first] for image, first in look_alikes.first_of.items()
            }
            similar = SimilarSets(sets, "image")
            notes = {image: str(verdict) for image, verdict in captions.verdicts.items()}
            write_caption_report(self.report, image_paths(dataset), captions, similar, notes)


def write_sidecars(sidecars: Sidecars, captions: Mapping[str, str], overwrite: bool) -> None:
    written = sidecars.write(captions, overwrite)
    kept = len(captions) - written
    rest = f", and kept {kept:,} that existed (see --overwrite-sidecars)" if kept else ""
    progress.note(f"Wrote {written:,} sidecar{'' if written == 1 else 's'}{rest}.")
