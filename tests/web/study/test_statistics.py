"""All raters here are simulated."""

import numpy as np
import pytest
from scipy import stats

from tellapart.web.study import statistics
from tellapart.web.study.statistics import Estimate, Sample

RATERS, IMAGES = (labels.ravel() for labels in np.indices((12, 25)))


def simulated(rng, rater_spread, image_spread):
    """Scores of mean 0, in which each rater and each image has a leaning."""
    return (
        rng.normal(0, rater_spread, 12)[RATERS]
        + rng.normal(0, image_spread, 25)[IMAGES]
        + rng.normal(size=len(RATERS))
    )


def sample(values):
    return Sample(np.asarray(values, dtype=float), RATERS, IMAGES)


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def test_clustered_variance_matches_a_sum_over_pairs_of_answers():
    errors = simulated(np.random.default_rng(0), 1, 1)
    errors -= errors.mean()

    def one_way(labels):
        groups = len(set(labels))
        return groups / (groups - 1) * np.outer(errors, errors)[labels == labels[:, None]].sum()

    expected = one_way(RATERS) + one_way(IMAGES) - one_way(np.arange(len(errors)))
    assert statistics.clustered_variance(sample(errors)) == pytest.approx(expected)


@pytest.mark.parametrize("swapped", [False, True])
def test_clustered_variance_is_never_below_a_one_way_variance(swapped):
    # One way the sums are 2 and -2, which gives 16. The other way they are 0, and single answers
    # give 4 / 3 x 20, so the two-way variance would be negative.
    errors, labels = np.array([3.0, -1, -3, 1]), [np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])]
    found = statistics.clustered_variance(Sample(errors, *(labels[::-1] if swapped else labels)))
    assert found == pytest.approx(16)


def test_errors_that_cancel_in_every_cluster_count_as_independent():
    values = np.array([1.0, -1, -1, 1])
    errors = Sample(values / 4, np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))
    assert statistics.clustered_variance(errors) == pytest.approx(stats.sem(values) ** 2)


def test_when_nothing_recurs_the_interval_is_students():
    values = np.random.default_rng(1).normal(0.3, 1, 30)
    estimate = statistics.mean(Sample(values, np.arange(30), np.arange(30)))
    expected = stats.ttest_1samp(values, 0)
    assert estimate.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p == pytest.approx(expected.pvalue)


def test_when_nothing_recurs_the_interval_of_a_share_is_wilsons():
    values = (np.arange(2000) < 1900).astype(float)
    estimate = statistics.proportion(Sample(values, np.arange(2000), np.arange(2000)))
    expected = stats.binomtest(1900, 2000).proportion_ci(method="wilson")
    assert estimate.interval == pytest.approx(tuple(expected), abs=2e-5)


@pytest.mark.parametrize(("rater_spread", "image_spread"), [(0, 0), (1, 0), (0, 1), (0.7, 0.7)])
def test_intervals_cover_the_truth_about_95_times_in_100(rater_spread, image_spread):
    rng = np.random.default_rng(2)
    draws = [simulated(rng, rater_spread, image_spread) for _ in range(300)]
    means = [statistics.mean(sample(draw)).interval for draw in draws]
    shares = [statistics.proportion(sample(draw > -0.8)).interval for draw in draws]
    true_share = stats.norm.cdf(0.8 / np.sqrt(1 + rater_spread**2 + image_spread**2))
    assert 0.92 <= coverage(means, 0) < 0.995
    assert 0.92 <= coverage(shares, true_share) < 0.995
    if rater_spread or image_spread:
        reach = [1.96 * stats.sem(draw) for draw in draws]
        naive = [(d.mean() - r, d.mean() + r) for d, r in zip(draws, reach, strict=True)]
        assert coverage(naive, 0) < 0.7


def test_a_difference_cancels_the_leanings_that_both_systems_share():
    rng = np.random.default_rng(3)
    is_second = (RATERS + IMAGES) % 2 == 1
    intervals = []
    for _ in range(300):
        scores = simulated(rng, 1, 1) + is_second * (0.5 + rng.normal(0, 0.5, 25)[IMAGES])
        first, second = sample(scores).where(~is_second), sample(scores).where(is_second)
        intervals.append(statistics.difference(first, second).interval)
    assert coverage(intervals, 0.5) >= 0.92
    assert np.ptp(intervals, axis=1).mean() < np.ptp(statistics.mean(first).interval)


def test_the_interval_of_a_correlation_covers_the_truth():
    rng = np.random.default_rng(4)
    intervals = []
    for _ in range(100):
        metric = rng.normal(size=25)
        judgments = sample(metric[IMAGES] + simulated(rng, 1, 1))
        intervals.append(statistics.correlation("pearson", judgments, IMAGES, metric).interval)
    assert coverage(intervals, 1 / np.sqrt(2 + 1 / 12)) >= 0.92
    assert np.ptp(intervals, axis=1).mean() < 0.6


def test_unanimous_answers_do_not_claim_certainty():
    estimate = statistics.proportion(sample(np.ones(300)))
    assert estimate.value == 1
    assert 0.5 < estimate.interval[0] < 0.9


def test_what_cannot_be_computed_is_undefined():
    nothing = sample(np.ones(300)).where(RATERS < 0)
    one_rater = sample(IMAGES % 2).where(RATERS == 0)
    assert statistics.proportion(nothing) == statistics.difference(nothing, one_rater) == Estimate()
    assert statistics.proportion(one_rater) == Estimate(0.48)
    assert statistics.correlation("kendall", one_rater, one_rater.images, np.ones(25)) == Estimate()
    assert statistics.paired_t(np.ones(5)).p is None
    assert statistics.two_proportion_z(np.ones(5), np.ones(5)).p is None
    assert statistics.chi_square(nothing.values).p is None
