import numpy as np
import pytest
from scipy import stats

from tellapart.api.score import score

IMAGES = 400
generator = np.random.default_rng(0)
BASE = generator.integers(2, 20, IMAGES)
LENGTHS = {"base": BASE, "other": BASE + generator.choice([-1, 0, 1], IMAGES, p=[0.3, 0.33, 0.37])}
SYSTEMS = {name: ["dog " * n for n in lengths] for name, lengths in LENGTHS.items()}
REFERENCES = [["a dog"]] * IMAGES


def test_intervals_and_p_values_agree_with_the_paired_t_test():
    base, other = score(REFERENCES, SYSTEMS, metrics="length", bootstrap=5000).systems
    alone, paired = stats.ttest_1samp(BASE, 0), stats.ttest_rel(LENGTHS["other"], BASE)
    assert base.intervals["length"] == pytest.approx(alone.confidence_interval(), abs=0.04)
    assert other.differences["length"] == pytest.approx(np.mean(LENGTHS["other"] - BASE))
    gap = other.difference_intervals["length"]
    assert gap == pytest.approx(paired.confidence_interval(), abs=0.01)
    assert other.p_values["length"] == pytest.approx(paired.pvalue, abs=0.03)
    assert not base.p_values


def test_a_system_does_not_differ_from_itself():
    copy = score(REFERENCES, dict.fromkeys("ab", SYSTEMS["base"]), metrics="bleu,length")["b"]
    assert set(copy.p_values.values()) == {1.0}


def test_three_images_prove_nothing():
    systems = {"short": ["a"] * 3, "long": ["a b c"] * 3}
    assert score(REFERENCES[:3], systems, metrics="length")["long"].p_values["length"] == 0.25


def test_only_the_seed_moves_an_interval():
    references = dict(enumerate(REFERENCES))

    def intervals(references, candidates, **options):
        result = score(references, candidates, metrics="bleu1", **options)
        return result.systems[0].intervals

    together = intervals(references, SYSTEMS)
    assert together == intervals(dict(reversed(references.items())), SYSTEMS)
    assert together == intervals(references, SYSTEMS["base"], bootstrap=1000)
    assert together != intervals(references, SYSTEMS, seed=1)
    assert (
        intervals(references, SYSTEMS["base"]) == intervals(references, SYSTEMS, bootstrap=0) == {}
    )
