"""Scores, intervals and paired tests from each image's statistics.

The paired bootstrap (Koehn 2004) scores every system on the same resamples of images. It cannot
measure the luck of training: drawn from three seeds, a 95% interval misses about one time in four.
So with seeds, the images and the seeds each get Student's t for their own count, and the margins
add in squares (Banerjee's rule).
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tellapart.scoring.metrics import in_order, limits_of
from tellapart.scoring.metrics.base import Metric
from tellapart.scoring.system_scores import Interval, SystemScores
from tellapart.scoring.tables import SIGNIFICANCE
from tellapart.text.ngrams.ragged import Floats

RESAMPLES = 1000
MOST_RESAMPLES = 100_000
_BATCH_DRAWS = 1 << 19
_LEAST_P = 1e-6

Statistics = Mapping[Metric, Sequence[Floats]]  # a (seeds, images, n) array for each system


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, or the difference of two, and what shows how far it may err."""

    value: float
    by_seed: Sequence[Floats]  # one array for each independent sample of seeds
    resampled: Floats
    images: int

    def less(self, other: "Estimate") -> "Estimate":
        """Seeds are paired where both have as many."""
        (own,), (others,) = self.by_seed, other.by_seed
        seeds = [own - others] if len(own) == len(others) else [own, others]
        return Estimate(
            self.value - other.value, seeds, self.resampled - other.resampled, self.images
        )

    @property
    def has_seeds(self) -> bool:
        return max(map(len, self.by_seed)) > 1

    def interval(self, lowest: float = -math.inf, highest: float = math.inf) -> Interval:
        if not self.has_seeds:
            return interval(self.resampled)
        margin = self._margin(SIGNIFICANCE)
        return max(self.value - margin, lowest), min(self.value + margin, highest)

    def p_value(self) -> float:
        """Two-sided. With seeds, it is the level at which the interval just reaches 0."""
        size = abs(self.value)
        if not self.has_seeds:
            as_extreme = np.count_nonzero(np.abs(self.resampled - self.value) >= size - 1e-9)
            return (1 + int(as_extreme)) / (1 + len(self.resampled))
        if size == 0 or self._margin(_LEAST_P) <= size:
            return _LEAST_P if size else 1.0
        from scipy.optimize import brentq

        return float(brentq(lambda level: self._margin(level) - size, _LEAST_P, 1))

    def _margin(self, level: float) -> float:
        from scipy.special import stdtrit

        spreads = [(len(seeds), seeds.std()) for seeds in self.by_seed if len(seeds) > 1]
        spreads.append((self.images, self.resampled.std() * math.sqrt(self.images)))
        return math.hypot(
            *(stdtrit(n - 1, 1 - level / 2) * spread / math.sqrt(n - 1) for n, spread in spreads)
        )


def summarise(
    statistics: Statistics,
    keys: Collection[str],
    names: Sequence[str],
    ids: Sequence[str],
    *,
    resamples: int,
    seed: int,
    per_image: bool = False,
) -> list[SystemScores]:
    systems = [
        SystemScores(name, len(ids), {}, per_image={i: {} for i in ids} if per_image else {})
        for name in names
    ]
    resampled = _resampled_scores(statistics, ids, resamples * (len(ids) > 1), seed)
    metric_of = {key: metric for metric in statistics for key in metric.keys if key in keys}
    for key in in_order(metric_of):
        metric, (lowest, highest) = metric_of[key], limits_of(key)
        column, estimates = metric.keys.index(key), []
        for place, (system, rows) in enumerate(zip(systems, statistics[metric], strict=True)):
            values = metric.aggregate(rows.sum(axis=1))[:, column]
            by_seed = values.astype(int if metric.is_count else float).tolist()
            system.scores[key] = by_seed[0] if len(rows) == 1 else float(values.mean())
            if len(rows) > 1:
                system.by_seed[key] = by_seed
            if place:
                system.differences[key] = system.scores[key] - systems[0].scores[key]
            if per_image and not metric.is_count:
                each = np.mean([metric.aggregate(one)[:, column] for one in rows], axis=0)
                for image, one in zip(ids, each.tolist(), strict=True):
                    system.per_image[image][key] = one
            if metric not in resampled:
                continue
            drawn = resampled[metric][place][:, column]
            estimates.append(Estimate(system.scores[key], [values], drawn, len(ids)))
            system.intervals[key] = estimates[-1].interval(lowest, highest)
            if place:
                gap = estimates[-1].less(estimates[0])
                system.difference_intervals[key] = gap.interval(lowest - highest, highest - lowest)
                system.p_values[key] = max(gap.p_value(), _least_p(rows, statistics[metric][0]))
    return systems


def _resampled_scores(
    statistics: Statistics, ids: Sequence[str], resamples: int, seed: int
) -> dict[Metric, list[Floats]]:
    """For each system, the (resamples, keys) means over its seeds."""
    metrics = [metric for metric in statistics if not metric.is_count]
    if not resamples or not metrics:
        return {}
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__))  # a file's order must not count
    parts = [one[by_id] for metric in metrics for rows in statistics[metric] for one in rows]
    sums = iter(resampled_sums(parts, resamples, seed))
    return {
        metric: [
            np.mean([metric.aggregate(next(sums)) for _ in rows], axis=0)
            for rows in statistics[metric]
        ]
        for metric in metrics
    }


def resampled_sums(statistics: Sequence[Floats], resamples: int, seed: int) -> list[Floats]:
    """For each (images, n) array, its (resamples, n) sums over images drawn with replacement."""
    columns = np.hstack(statistics)
    images = len(columns)
    generator = np.random.default_rng(seed)
    step = max(1, _BATCH_DRAWS // images)
    sums = []
    for start in range(0, resamples, step):
        draws = generator.integers(images, size=(min(step, resamples - start), images))
        draws += np.arange(len(draws))[:, None] * images
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        sums.append(times_drawn.astype(np.float64) @ columns)
    widths = [part.shape[1] for part in statistics]
    return np.split(np.concatenate(sums), np.cumsum(widths)[:-1], axis=1)


def interval(resampled: Floats) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high


def _least_p(rows: Floats, others: Floats) -> float:
    """The bootstrap is overconfident on a handful of images. No paired test on the n that differ
    can give less than 2 / 2**n, the chance that all n favour the same system.
    """
    differing = int((rows.mean(axis=0) != others.mean(axis=0)).any(axis=1).sum())
    return min(1.0, 2.0 ** (1 - differing))
