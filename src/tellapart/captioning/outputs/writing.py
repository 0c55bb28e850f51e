"""A job's outputs: the captions that they hold already, and the writing of the rest."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tellapart.captioning.outputs.appended import Appended
from tellapart.captioning.outputs.fill_table import FilledCopy
from tellapart.captioning.outputs.options import OutputOptions
from tellapart.captioning.outputs.overwrite_guard import check_sidecars
from tellapart.captioning.outputs.verdict_table import write_table
from tellapart.captioning.verdicts import Captions
from tellapart.core import progress
from tellapart.core.errors import DataError, OutputError, name_some, warn
from tellapart.core.storage import PARTIAL_FILES, StrPath, check_outputs, is_earlier_output
from tellapart.data import Dataset, Reading
from tellapart.data.entries import as_caption
from tellapart.data.stores import (
    CaptionStore,
    TableColumn,
    TextSidecars,
    XmpSidecars,
    first_captions,
)
from tellapart.models import distributed
from tellapart.models.features.datasets import image_paths
from tellapart.models.listeners.look_alikes import LookAlikes
from tellapart.similar import SimilarSets
from tellapart.web.report.page import write_caption_report
from tellapart.web.review.record import read_record

Texts = Mapping[str, str]  # by image


class Outputs:
    """Checked before any work, and again just before each is written."""

    def __init__(
        self,
        options: OutputOptions,
        dataset: Dataset,
        inputs: Iterable[object],
        reading: Reading,
        settings: str = "",
        context_fields: Sequence[str] | None = None,
    ) -> None:
        """``settings`` are as for `Appended`, and ``context_fields`` as for `FilledCopy`."""
        self.options, self.dataset, self.paths = options, dataset, image_paths(dataset)
        self.inputs = [*inputs, options.fill, dataset]
        self._check(table=options.out, report=options.report)
        if options.has_sidecars and any(example.packed for example in dataset.examples):
            raise OutputError(f"The images are inside {dataset.source}. Write a table with --out.")
        self.existing = self.filled = self.sidecars = self.xmp = None
        if options.existing is not None:
            column = None if options.fill else options.column
            self.existing = TableColumn.open(options.existing, dataset, column, reading)
        if options.fill is not None:
            table = TableColumn.open(options.fill, dataset, options.column, reading)
            self.filled = FilledCopy(table, context_fields)
        if options.sidecar is not None:
            self.sidecars = TextSidecars.beside(self.paths, options.sidecar, reading.encoding)
        if options.xmp:
            replaces = options.overwrite_sidecars
            self.xmp = XmpSidecars.beside(self.paths, options.xmp_name, reading.encoding, replaces)
        self._reading, self._reviewed_in_out = reading, dict[str, str]()
        self.appended = Appended(self.paths, settings)
        self._started, self._done, self._written = time.time(), set[str](), Counter[str]()

    def kept(self) -> dict[str, str]:
        """The captions that the images have already, and that this job is not to replace."""
        options, given = self.options, self.existing.read() if self.existing else {}
        if self.existing and not given:
            raise DataError(f"{options.existing} has no captions. Name their column with --column.")
        found = []
        if self.sidecars:
            named = options.out, options.report, *self.inputs
            others = [Path(file) for file in named if isinstance(file, str | Path)]
            check_sidecars(
                self.sidecars, self.dataset, others, options.overwrite_sidecars or options.adds
            )
            found.append(self._in_text_sidecars(self.sidecars))
        if self.xmp:
            self.xmp.check_writable()
            found.append(self.xmp.read())
        if options.overwrite_sidecars:  # a table replaces the sidecars of its own rows alone
            found = [{i: t for i, t in own.items() if given and i not in given} for own in found]
            self._done = {image for own in found for image in own}
        given, *found = (_without_references(own, self.dataset) for own in (given, *found))
        return first_captions([given, self.filled.kept() if self.filled else {}, *found])

    def with_reviewed(self, kept: Texts, is_plain: bool) -> dict[str, str]:
        """What a person has reviewed stays, also in a file that is to be replaced.

        A job that ``is_plain`` asks for no kind of caption, so new outputs get those too.
        """
        record, out = read_record(self.paths), self.options.out

        def reviewed_in(store: CaptionStore | None) -> dict[str, str]:
            texts = store.read(record) if store and record else {}
            return {image: text for image, text in texts.items() if text in record[image]}

        if out is not None and Path(out).is_file():
            column = self.filled.column.field if self.filled else None
            with suppress(DataError):  # it may be any file
                table = TableColumn(Path(out), self.dataset, column, self._reading)
                self._reviewed_in_out = reviewed_in(table)
        found = {image: [*texts][-1] for image, texts in record.items() if is_plain}
        found |= {**kept, **self._reviewed_in_out}
        for store in self.xmp, self.sidecars, self.existing:
            found |= reviewed_in(store)
        for image in self.filled.shared() - kept.keys() if self.filled else ():
            found.pop(image, None)  # its text has one product's title
        if count := sum(text in record.get(image, ()) for image, text in found.items()):
            progress.note(f"Keeping {count:,} reviewed caption{'' if count == 1 else 's'}.")
        return found

    def write_sidecars(self, captions: Texts) -> None:
        distributed.on_first(lambda: self._write_sidecars(captions))

    def write(self, captions: Captions, look_alikes: LookAlikes | None) -> None:
        distributed.on_first(lambda: self._write(captions, look_alikes))

    def _in_text_sidecars(self, sidecars: TextSidecars) -> dict[str, str]:
        if self.options.overwrite_sidecars and not self.existing:
            return {}
        texts = sidecars.read()
        if self.options.adds:
            return self.appended.found_in(texts)
        empty = [i for i, file in sidecars.files.items() if i not in texts and file.exists()]
        if empty and not self.options.overwrite_sidecars:
            warn(
                f"The sidecars of {name_some(empty)} are empty, and stay so until you delete them."
            )
        return texts

    def _write_sidecars(self, captions: Texts) -> None:
        options = self.options
        due = {image: text for image, text in captions.items() if image not in self._done}
        if self.sidecars and options.adds:
            self.appended.note(due)
            self._written["text"] += self.sidecars.add(due, in_front=options.prepend)
        elif self.sidecars:
            self._written["text"] += self.sidecars.write(due, replace=options.overwrite_sidecars)
        if self.xmp:
            self._written["XMP"] += self.xmp.write(due, replace=options.overwrite_sidecars)
        self._done |= due.keys()

    def _write(self, captions: Captions, look_alikes: LookAlikes | None) -> None:
        options = self.options
        self._write_sidecars(captions)
        for kind, written in self._written.items():
            verb = "Added a caption to" if options.adds and kind == "text" else "Wrote"
            progress.note(f"{verb} {written:,} of {len(captions):,} {kind} sidecars.")
        self._remove_partial_files()
        if options.out is not None:
            self._check(table=options.out)
            if self.filled:
                self.filled.write(Path(options.out), captions)
                if self._reviewed_in_out:  # also over cells that the original has filled
                    copy = replace(self.filled.column, path=Path(options.out))
                    copy.write(self._reviewed_in_out, replace=True)
            else:
                write_table(Path(options.out), captions, self.dataset)
        if options.report is not None and look_alikes:
            self._check(report=options.report)
            sets = {i: look_alikes.nearest[first] for i, first in look_alikes.first_of.items()}
            verdicts = captions.verdicts.items()
            notes = {image: str(replace(verdict, confidence=None)) for image, verdict in verdicts}
            sure = {
                i: verdict.confidence for i, verdict in verdicts if verdict.confidence is not None
            }
            similar = SimilarSets(sets, "image")
            write_caption_report(Path(options.report), self.paths, captions, similar, notes, sure)

    def _check(self, **outputs: StrPath | None) -> None:
        check_outputs(outputs, self.inputs, self.options.overwrite)

    def _remove_partial_files(self) -> None:
        """Those of a killed job. One that a running job is writing is newer than this job."""
        files = [*filter(None, (self.options.out, self.options.report))]
        files += self.paths.values() if self.options.has_sidecars else ()
        for folder in {Path(file).parent for file in files}:
            for partial in folder.glob(PARTIAL_FILES):
                with suppress(OSError):
                    if partial.stat().st_mtime < self._started:
                        partial.unlink()


def _without_references(captions: dict[str, str], dataset: Dataset) -> dict[str, str]:
    """Kept as results, a dataset's references would be scored against themselves."""
    if all(is_earlier_output(file, "table") for file, _ in dataset.origins):
        return captions
    own = {
        example.id: (*example.captions, " ".join(example.captions)) for example in dataset.examples
    }
    if same := {image: None for image, text in captions.items() if as_caption(text) in own[image]}:
        warn(
            f"The captions of {name_some(same)} are {dataset.source}'s references, and no results."
        )
    return {image: text for image, text in captions.items() if image not in same}
