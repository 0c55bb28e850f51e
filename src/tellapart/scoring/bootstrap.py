"""Scores, intervals and paired tests from each image's statistics.

The paired bootstrap (Koehn 2004) scores every system on the same resamples of images.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from tellapart.scoring.metrics import in_order
from tellapart.scoring.metrics.base import Metric
from tellapart.scoring.scores import SystemScores
from tellapart.text.ngrams.ragged import Floats

RESAMPLES = 1000
MOST_RESAMPLES = 100_000
_BATCH_DRAWS = 1 << 19


def summarise(
    statistics: Mapping[Metric, Sequence[Floats]],
    keys: Collection[str],
    names: Sequence[str],
    ids: Sequence[str],
    *,
    resamples: int,
    seed: int,
    per_image: bool,
) -> list[SystemScores]:
    """``statistics`` has, for each metric, an (images, n) array for each system."""
    systems = [
        SystemScores(name, len(ids), {}, per_image={i: {} for i in ids} if per_image else {})
        for name in names
    ]
    resampled = resampled_scores(statistics, ids, resamples, seed)
    for key, metric in metrics_by_key(statistics, keys).items():
        column = metric.keys.index(key)
        for place, (system, rows) in enumerate(zip(systems, statistics[metric], strict=True)):
            value = float(metric.aggregate(rows.sum(axis=0))[column])
            system.scores[key] = int(value) if metric.is_count else value
            if place:
                system.differences[key] = system.scores[key] - systems[0].scores[key]
            if per_image and not metric.is_count:
                for image, one in zip(ids, metric.aggregate(rows)[:, column].tolist(), strict=True):
                    system.per_image[image][key] = one
            if metric not in resampled:
                continue
            system.intervals[key] = interval(resampled[metric][place][:, column])
            if place:
                gaps = (resampled[metric][place] - resampled[metric][0])[:, column]
                differing = int((rows != statistics[metric][0]).any(axis=1).sum())
                system.difference_intervals[key] = interval(gaps)
                system.p_values[key] = p_value(system.differences[key], gaps, differing)
    return systems


def metrics_by_key(metrics: Iterable[Metric], keys: Collection[str]) -> dict[str, Metric]:
    """In the order of a table's columns."""
    metric_of = {key: metric for metric in metrics for key in metric.keys if key in keys}
    return {key: metric_of[key] for key in in_order(metric_of)}


def resampled_scores(
    statistics: Mapping[Metric, Sequence[Floats]], ids: Sequence[str], resamples: int, seed: int
) -> dict[Metric, list[Floats]]:
    metrics = [metric for metric in statistics if not metric.is_count]
    if not resamples or not metrics:
        return {}
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__))  # a file's order must not count
    parts = [rows[by_id] for metric in metrics for rows in statistics[metric]]
    sums = iter(resampled_sums(parts, resamples, seed))
    return {
        metric: [metric.aggregate(next(sums)) for _ in statistics[metric]] for metric in metrics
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


def p_value(difference: float, resampled: Floats, differing_images: int) -> float:
    """Two-sided: how often a resampled difference strays from the observed one by its size."""
    as_extreme = np.count_nonzero(np.abs(resampled - difference) >= abs(difference) - 1e-9)
    return max((1 + int(as_extreme)) / (1 + len(resampled)), least_p(differing_images))


def least_p(differing_images: int) -> float:
    """The bootstrap is overconfident on a handful of images. No paired test on n of them can give
    less than 2 / 2**n, the chance that all n favour the same system.
    """
    return min(1.0, 2.0 ** (1 - differing_images))
