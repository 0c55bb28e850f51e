"""Builds the metrics that were asked for and runs them. One that cannot run spares the others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tellapart.data import Dataset, locate_images
from tellapart.errors import DataError, DependencyError, name_some, warn
from tellapart.metrics.base import Metric, UndefinedMetric
from tellapart.metrics.bleu import Bleu
from tellapart.metrics.catalogue import RETRIEVAL
from tellapart.metrics.cider import Cider
from tellapart.metrics.ciderbtw import CiderBtw
from tellapart.metrics.clipscore import CLIP, ClipScore
from tellapart.metrics.corpus import Candidates, References
from tellapart.metrics.dangling import Dangling
from tellapart.metrics.judging import Judge, Judging
from tellapart.metrics.neighbours import Neighbours
from tellapart.metrics.repetition import Repetition
from tellapart.metrics.retrieval import Retrieval
from tellapart.metrics.rouge import RougeL
from tellapart.metrics.unsupported import Unsupported
from tellapart.metrics.variety import Length, Variety
from tellapart.ngrams.ragged import Floats
from tellapart.storage import StrPath


@dataclass
class Measurements:
    statistics: dict[Metric, list[Floats]] = field(default_factory=dict)  # for each system
    skipped: dict[str, str] = field(default_factory=dict)


@dataclass
class MetricSet:
    """``ids`` are the scored images and then the other images in their similar sets."""

    keys: Collection[str]
    dataset: Dataset
    ids: Sequence[str]
    references: References
    neighbours: Neighbours | None
    btw_idf: str
    judge: str | Judge | None
    images: StrPath | None
    device: str

    def measure(self, systems: Sequence[Candidates]) -> Measurements:
        """Raises only if none of the metrics can be had."""
        measured = Measurements()
        errors = []
        for keys, build in self._builders():
            if not (wanted := [key for key in keys if key in self.keys]):
                continue
            try:
                metric = build()
                measured.statistics[metric] = [metric.statistics(one) for one in systems]
                if missing := [key for key in wanted if key not in metric.keys]:
                    wanted = missing
                    self._needed_neighbours("Look-alike accuracy")
            except (UndefinedMetric, DependencyError) as error:
                errors.append(error)
                measured.skipped |= dict.fromkeys(wanted, str(error))
        if len(measured.skipped) == len(self.keys):
            raise errors[0]
        for reason in errors:
            warn(f"{reason} The other metrics are not affected.")
        return measured

    def _builders(self) -> list[tuple[Sequence[str], Callable[[], Metric]]]:
        plain = (Bleu, RougeL, Variety, Length, Repetition, Dangling, Unsupported)
        return [
            *((metric.keys, metric) for metric in plain),
            (["cider"], lambda: Cider(self.references)),
            (["ciderbtw"], self._cider_btw),
            (RETRIEVAL, self._retrieval),
            (["clipscore"], self._clip_score),
            (["meteor"], _meteor),
            (["spice"], _spice),
        ]

    def _cider_btw(self) -> Metric:
        return CiderBtw(self.references, self._needed_neighbours("CIDErBtw"), self.btw_idf)

    def _retrieval(self) -> Metric:
        return Retrieval(self.judging, self.neighbours if "lookalike" in self.keys else None)

    def _clip_score(self) -> Metric:
        return ClipScore(self.judging if self.judge else self._judging_by(CLIP))

    def _needed_neighbours(self, metric: str) -> Neighbours:
        if self.neighbours is None:
            raise UndefinedMetric(
                f"{metric} is undefined for a single image, which has no similar images. Give "
                "their references too, and the sets (--similar, with --subset)."
            )
        return self.neighbours

    @cached_property
    def judging(self) -> Judging:
        if self.judge is None or isinstance(self.judge, str):
            return self._judging_by(self.judge)
        column = {image: place for place, image in enumerate(self.dataset.ids)}
        return Judging(self.judge, len(column), np.array([column[image] for image in self.ids]))

    def _judging_by(self, name: str | None) -> Judging:
        by_id = {example.id: example for example in self.dataset.examples}
        ours = replace(self.dataset, examples=tuple(by_id[image] for image in self.ids))
        ours = locate_images(ours, self.images, required=False)
        lost = [e.file_name or e.id for e in ours.examples if e.path is None]
        # A judge in a folder may be a captioner that reads imported features, not images.
        if lost and not (name and Path(name).is_dir()):
            raise DataError(
                f"{len(lost):,} of the {len(ours):,} images that the judge must see were not "
                f"found: {name_some(lost)}. Give their folder with --images."
            )
        from tellapart.config import SIGLIP
        from tellapart.workflows.judge import open_judge  # imports torch

        judge = open_judge(name or SIGLIP, ours, self.device)
        return Judging(judge, len(ours), np.arange(len(ours)))


# The jars' drivers take time to import, and few runs need them.
def _meteor() -> Metric:
    from tellapart.metrics.jars import Meteor

    return Meteor()


def _spice() -> Metric:
    from tellapart.metrics.jars import Spice

    return Spice()
