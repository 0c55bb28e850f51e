"""What a metric is: statistics for each image, an aggregate of their sum, and a signature."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from tellapart.errors import DataError
from tellapart.metrics.corpus import Candidates
from tellapart.ngrams.ragged import Floats

PERCENT = 100.0  # the papers print every score x 100


class UndefinedMetric(DataError):
    """A metric that has no value on this input, though others may."""


class Metric(ABC):
    """Statistics add over images, so any resample of the images is scored without rescoring."""

    keys: tuple[str, ...]
    is_count = False  # counts of different things have no value for one image, and no interval

    @abstractmethod
    def statistics(self, candidates: Candidates) -> Floats:
        """A row for each image."""

    def aggregate(self, summed: Floats) -> Floats:
        """From (..., statistics) to (..., keys). By default, all columns over the last one."""
        totals = summed[..., -1:]
        return summed[..., :-1] / np.where(totals == 0, 1, totals)

    def signature(self) -> dict[str, object]:
        """The settings that move this metric's scores."""
        return {}


def for_mean(values: ArrayLike) -> Floats:
    """Statistics whose default aggregate is the mean of the images' values."""
    columns = np.asarray(values, np.float64)
    return np.column_stack([columns, np.ones(len(columns))])
