"""The paper's tests, and intervals that allow for each rater and each image recurring.

The paper's tests take every answer as independent. Answers that share a rater or an image are
not, so each estimate also gets a variance that is clustered both ways.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Labels = NDArray[np.int64]

CONFIDENCE = 0.95
# The jackknife takes many of these, and scipy's first two would spend their time on p-values.
CORRELATIONS: dict[str, Callable[[Floats, Floats], float]] = {
    "pearson": lambda x, y: float(np.corrcoef(x, y)[0, 1]),
    "spearman": lambda x, y: float(np.corrcoef(stats.rankdata(x), stats.rankdata(y))[0, 1]),
    "kendall": lambda x, y: float(stats.kendalltau(x, y).statistic),
}


@dataclass(frozen=True)
class Sample:
    """Numbers, each with the rater who gave it and the image it is about."""

    values: Floats
    raters: Labels
    images: Labels

    def __len__(self) -> int:
        return len(self.values)

    def where(self, keep: Mask) -> "Sample":
        return Sample(self.values[keep], self.raters[keep], self.images[keep])

    @property
    def clusters(self) -> int:
        """The number of raters or of images, whichever is smaller."""
        return min(len(np.unique(self.raters)), len(np.unique(self.images)))


@dataclass(frozen=True)
class Estimate:
    """A value, its interval, and the clustered p-value against "no effect". None is undefined."""

    value: float | None = None
    interval: tuple[float, float] | None = None
    p: float | None = None


@dataclass(frozen=True)
class Test:
    statistic: float | None = None
    p: float | None = None


def two_proportion_z(first: Floats, second: Floats) -> Test:
    """The pooled z-test of DCR's Tables 7 and 8 on zeros and ones; positive if second is higher."""
    if not len(first) or not len(second):
        return Test()
    pooled = np.concatenate([first, second]).mean()
    variance = pooled * (1 - pooled) * (1 / len(first) + 1 / len(second))
    if variance == 0:
        return Test()
    z = (second.mean() - first.mean()) / math.sqrt(variance)
    return Test(float(z), float(2 * stats.norm.sf(abs(z))))


def chi_square(wins: Floats) -> Test:
    """The test of DCR's Figure 5: are zeros and ones equally common?"""
    if not len(wins):
        return Test()
    return Test(*map(float, stats.chisquare([wins.sum(), len(wins) - wins.sum()])))


def paired_t(differences: Floats) -> Test:
    """The test of DCR's Table 8, on the differences of ratings given on one screen."""
    if len(differences) < 2 or np.ptp(differences) == 0:
        return Test()
    return Test(*map(float, stats.ttest_1samp(differences, 0)))


def clustered_variance(errors: Sample) -> float:
    """The variance of a sum of errors, clustered two ways: raters + images - single answers.

    That difference can come out too small by chance, so it is floored at each one-way variance.
    """

    def one_way(labels: Labels) -> float:
        sums = np.bincount(np.unique(labels, return_inverse=True)[1], errors.values)
        return float(len(sums) / (len(sums) - 1) * (sums @ sums))

    raters, images = one_way(errors.raters), one_way(errors.images)
    answers = one_way(np.arange(len(errors)))
    both = raters + images - answers
    # In a tiny study the errors can cancel within every cluster, which is no proof of certainty.
    return answers if max(raters, images) < 1e-9 * answers else max(both, raters, images)


def mean(sample: Sample, null: float = 0.0) -> Estimate:
    if not len(sample):
        return Estimate()
    return _estimate(float(sample.values.mean()), _errors_of_mean(sample), null)


def difference(first: Sample, second: Sample) -> Estimate:
    """The second mean minus the first, when the two samples share raters and images."""
    if not len(first) or not len(second):
        return Estimate()
    errors = Sample(
        np.concatenate([-_errors_of_mean(first).values, _errors_of_mean(second).values]),
        np.concatenate([first.raters, second.raters]),
        np.concatenate([first.images, second.images]),
    )
    return _estimate(float(second.values.mean() - first.values.mean()), errors, 0.0)


def proportion(sample: Sample) -> Estimate:
    """A share, tested against a half, with Wilson's interval at the effective sample size."""
    plain = mean(sample, null=0.5)
    if plain.value is None or sample.clusters < 2:
        return plain
    share, variance = plain.value, clustered_variance(_errors_of_mean(sample))
    # Unanimous answers say nothing of how alike they are: count each cluster once.
    size = min(share * (1 - share) / variance, len(sample)) if variance else sample.clusters
    slack = _critical_value(sample.clusters) ** 2 / size
    centre = (share + slack / 2) / (1 + slack)
    reach = math.sqrt(slack * share * (1 - share) + slack**2 / 4) / (1 + slack)
    return Estimate(share, (max(0.0, centre - reach), min(1.0, centre + reach)), plain.p)


def correlation(kind: str, judgments: Sample, pairs: Labels, metric: Floats) -> Estimate:
    """DCR's Table 9: ``metric[pair]`` against the mean judgment of each pair of captions.

    The interval adds the jackknife variances over raters and over images, on Fisher's scale.
    """

    def measure(keep: Mask) -> float:
        counts = np.bincount(pairs[keep], minlength=len(metric))
        sums = np.bincount(pairs[keep], judgments.values[keep], minlength=len(metric))
        judged = counts > 0
        x, y = metric[judged], sums[judged] / counts[judged]
        is_defined = len(x) > 2 and np.ptp(x) > 0 and np.ptp(y) > 0
        return CORRELATIONS[kind](x, y) if is_defined else math.nan

    def jackknife(labels: Labels) -> float:
        without_one = np.array([measure(labels != label) for label in np.unique(labels)])
        if not (np.abs(without_one) < 1).all():
            return math.nan
        return float((len(without_one) - 1) * np.arctanh(without_one).var())

    value = measure(np.ones(len(judgments), dtype=bool))
    if math.isnan(value):
        return Estimate()
    variance = jackknife(judgments.raters) + jackknife(judgments.images)
    if math.isnan(variance) or abs(value) >= 1:
        return Estimate(value)
    centre, reach = math.atanh(value), _critical_value(judgments.clusters) * math.sqrt(variance)
    return Estimate(value, (math.tanh(centre - reach), math.tanh(centre + reach)))


def _errors_of_mean(sample: Sample) -> Sample:
    errors = (sample.values - sample.values.mean()) / len(sample)
    return Sample(errors, sample.raters, sample.images)


def _estimate(value: float, errors: Sample, null: float) -> Estimate:
    if errors.clusters < 2 or not errors.values.any():
        return Estimate(value)
    error = math.sqrt(clustered_variance(errors))
    reach = _critical_value(errors.clusters) * error
    p = 2 * stats.t.sf(abs(value - null) / error, errors.clusters - 1)
    return Estimate(value, (value - reach, value + reach), float(p))


def _critical_value(clusters: int) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, clusters - 1))
