"""From each image's statistics to each system's scores, intervals and paired tests."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tellapart.metrics.base import Metric
from tellapart.metrics.catalogue import HEADINGS
from tellapart.metrics.significance import interval, p_value, resampled_sums
from tellapart.metrics.system import SystemScores
from tellapart.ngrams.ragged import Floats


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
    resampled = _resampled_scores(statistics, ids, resamples, seed)
    metric_of = {key: metric for metric in statistics for key in metric.keys if key in keys}
    for key in filter(metric_of.__contains__, HEADINGS):
        metric = metric_of[key]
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


def _resampled_scores(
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
