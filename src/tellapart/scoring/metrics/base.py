"""What a metric is: statistics for each image, an aggregate of their sum, and a signature."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from tellapart.core.errors import DataError
from tellapart.core.registry import METRICS, Registered
from tellapart.scoring.corpus import Candidates, Judging, Neighbours, References
from tellapart.scoring.objects import TrueObjects
from tellapart.text.ngrams.ragged import Floats

PERCENT = 100.0  # the papers print every score x 100

# From a caption for each scored image, to the chance that each of its sentences is true.
Confidences = Callable[[Sequence[str]], Sequence[Sequence[float]]]


class UndefinedMetric(DataError):
    """A metric that has no value on this input, though others may."""


@dataclass(frozen=True)
class Column:
    """How one score is shown, and what it needs."""

    heading: str
    direction: int = 1  # 1 if higher is better, -1 if lower, 0 if neither
    needs: tuple[str, ...] = ("references",)  # or "similar", "judge", "objects", "java"
    meaning: str = ""  # for a report's reader
    is_minor: bool = False  # a report folds it away, as it does a score with no meaning


def minor(
    heading: str, meaning: str, direction: int = 1, needs: tuple[str, ...] = ("references",)
) -> Column:
    return Column(heading, direction, needs, meaning, is_minor=True)


@dataclass
class Context:
    """What a metric may draw on. A judge is opened only if one asks for it."""

    references: References
    neighbours: Neighbours | None
    btw_idf: str
    keys: Collection[str]  # of the scores that are wanted
    judging: Callable[[str], Judging]  # by the user's judge, or else by the model named
    checking: Callable[[], Confidences]
    objects: TrueObjects | None = None

    def needed_neighbours(self, metric: str) -> Neighbours:
        if self.neighbours is None and len(self.references) > 1:
            raise UndefinedMetric(f"{metric} needs each image's similar images. Give --similar.")
        if self.neighbours is None:
            raise UndefinedMetric(
                f"{metric} is undefined for a single image, which has no similar images. Give "
                "their references too, and the sets (--similar, with --subset)."
            )
        return self.neighbours


class Metric(Registered):
    """Statistics add over images, so any resample of the images is scored without rescoring."""

    registry = METRICS
    columns: ClassVar[dict[str, Column]] = {}  # by key; without any, one under its registered name
    is_count = False  # counts of different things have no value for one image, and no interval

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls()

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.columns) or (self.name,)

    def values(self, candidates: Candidates) -> ArrayLike:
        """Each image's score, for a metric that is their mean."""
        raise NotImplementedError(f"{type(self).__name__} needs `values` or `statistics`.")

    def statistics(self, candidates: Candidates) -> Floats:
        """A row for each image."""
        return for_mean(self.values(candidates))

    def aggregate(self, summed: Floats) -> Floats:
        """From (..., statistics) to (..., keys). By default, all columns over the last one."""
        totals = summed[..., -1:]
        return summed[..., :-1] / np.where(totals == 0, 1, totals)

    def words(self, candidates: Candidates) -> dict[str, list[list[str]]]:
        """Under a key, some words of each caption, which the per-image output then names."""
        return {}

    def signature(self) -> dict[str, object]:
        """The settings that move this metric's scores."""
        return {}


def for_mean(values: ArrayLike) -> Floats:
    """Statistics whose default aggregate is the mean of the images' values."""
    columns = np.asarray(values, np.float64)
    return np.column_stack([columns, np.ones(len(columns))])
