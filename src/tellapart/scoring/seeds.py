"""Scores of systems that were each trained several times, with the luck of training in them.

A mean errs by which images were drawn, and by which seeds. The bootstrap measures the first. It
cannot measure the second: drawn from three seeds, a 95% interval misses about one time in four. So
each part gets Student's t for its own count, and the two margins add in squares (Banerjee's rule).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from tellapart.core.errors import ConfigError
from tellapart.data import Dataset
from tellapart.scoring.bootstrap import least_p, metrics_by_key, resampled_scores
from tellapart.scoring.inputs import CaptionSource
from tellapart.scoring.scorer import ScoreOptions, measure, score_systems
from tellapart.scoring.scores import Interval, Scores, SystemScores
from tellapart.scoring.tables import SIGNIFICANCE
from tellapart.text.ngrams.ragged import Floats

_LEAST_P = 1e-6


def score_seeds(
    references: Dataset | CaptionSource,
    systems: Mapping[str, Sequence[CaptionSource]],
    options: ScoreOptions,
) -> Scores:
    """Each system's mean over its sets of captions, one set a seed. The first is the baseline.

    Differences pair the systems seed by seed. Scores of single images are kept only for one seed.
    """
    counts = set(map(len, systems.values()))
    if len(counts) != 1 or 0 in counts:
        given = ", ".join(f"{name} has {len(own)}" for name, own in systems.items())
        raise ConfigError(f"Each system needs captions from the same number of seeds: {given}.")
    seeds = counts.pop()
    if seeds == 1:
        return score_systems(references, {name: own[0] for name, own in systems.items()}, options)
    each = {
        f"{name} ({place} of {seeds})": captions
        for name, own in systems.items()
        for place, captions in enumerate(own, 1)
    }
    measured = measure(references, each, options)
    images, resamples = len(measured.ids), measured.resamples
    resampled = resampled_scores(measured.statistics, measured.ids, resamples, options.seed)
    means = [SystemScores(name, images, {}) for name in systems]
    for key, metric in metrics_by_key(measured.statistics, measured.keys).items():
        column = metric.keys.index(key)
        rows = np.reshape(measured.statistics[metric], (len(systems), seeds, images, -1))
        values = metric.aggregate(rows.sum(axis=2).reshape(len(each), -1))[:, column]
        values = values.reshape(len(systems), seeds)
        for place, system in enumerate(means):
            system.scores[key] = float(values[place].mean())
            system.by_seed[key] = values[place].astype(int if metric.is_count else float).tolist()
            if place:
                system.differences[key] = system.scores[key] - means[0].scores[key]
        if metric not in resampled:
            continue
        drawn = np.array(resampled[metric])[..., column].reshape(len(systems), seeds, resamples)
        for place, system in enumerate(means):
            system.intervals[key] = Mean(values[place], drawn[place], images).interval()
            if place:
                gap = Mean(values[place] - values[0], drawn[place] - drawn[0], images)
                differing = int((rows[place] != rows[0]).any(axis=(0, 2)).sum())
                system.difference_intervals[key] = gap.interval()
                system.p_values[key] = max(gap.p_value(), least_p(differing))
    return Scores(measured.signature(seeds=seeds), means, measured.skipped, measured.cautions)


def of_one_seed(scores: Scores, name: str, place: int) -> Scores:
    """What one training of one system scored, with no intervals."""
    system = next(system for system in scores.systems if system.name == name)
    own = {key: values[place] for key, values in system.by_seed.items()} or system.scores
    signature = scores.signature.removesuffix(f"|seeds:{scores.seeds}")
    return Scores(signature, [SystemScores(name, system.images, own)])


@dataclass(frozen=True)
class Mean:
    by_seed: Floats
    resampled: Floats  # (seeds, resamples), with the same images drawn for every seed
    images: int

    def interval(self) -> Interval:
        mean, margin = float(self.by_seed.mean()), self._margin(SIGNIFICANCE)
        return mean - margin, mean + margin

    def p_value(self) -> float:
        """The level at which the interval just reaches 0, so that the two always agree."""
        size = abs(float(self.by_seed.mean()))
        if size == 0:
            return 1.0
        if self._margin(_LEAST_P) <= size:
            return _LEAST_P
        return float(brentq(lambda level: self._margin(level) - size, _LEAST_P, 1))

    def _margin(self, level: float) -> float:
        spreads = [
            (len(self.by_seed), self.by_seed.std()),
            (self.images, self.resampled.mean(axis=0).std() * math.sqrt(self.images)),
        ]
        return math.hypot(
            *(stdtrit(n - 1, 1 - level / 2) * spread / math.sqrt(n - 1) for n, spread in spreads)
        )
