import numpy as np
import pytest
from scipy import stats

from benchmarks.quality.seed_intervals import WORLDS, coverage
from tellapart import score
from tellapart.scoring.scorer import ScoreOptions, score_systems
from tellapart.scoring.sources import Seeds

IMAGES = 60
REFERENCES = [["a dog"]] * IMAGES
generator = np.random.default_rng(0)
BY_IMAGE = generator.integers(2, 20, IMAGES)


def score_seeds(references, systems, options):
    return score_systems(references, {name: Seeds(own) for name, own in systems.items()}, options)


def of_lengths(**systems):
    """Each system has a (seeds, images) array of its captions' lengths."""
    captions = {
        name: [["dog " * n for n in np.broadcast_to(own, IMAGES)] for own in lengths]
        for name, lengths in systems.items()
    }
    return score_seeds(REFERENCES, captions, ScoreOptions(metrics="length", bootstrap=5000))


def test_where_only_seeds_differ_it_is_the_paired_t_test_of_seeds():
    old, new = [14, 19, 16], [17, 21, 20]
    scores, paired = of_lengths(old=old, new=new), stats.ttest_rel(new, old)
    alone = stats.ttest_1samp(old, 0).confidence_interval()
    assert scores["old"].intervals["length"] == pytest.approx(alone)
    assert scores["new"].differences["length"] == pytest.approx(3)
    gap = scores["new"].difference_intervals["length"]
    assert gap == pytest.approx(paired.confidence_interval())
    assert scores["new"].p_values["length"] == pytest.approx(paired.pvalue)


def test_seeds_that_cannot_be_paired_add_their_margins_in_squares():
    old, new = [14, 19, 16], [17, 21, 20, 22]
    widths = [np.ptp(stats.ttest_1samp(own, 0).confidence_interval()) for own in (old, new)]
    scores = of_lengths(old=old, new=new, once=[15])
    assert np.ptp(scores["new"].difference_intervals["length"]) == pytest.approx(np.hypot(*widths))
    assert np.ptp(scores["once"].difference_intervals["length"]) == pytest.approx(widths[0])
    assert scores.signature.endswith("|seeds:3+4+1")


def test_an_interval_stays_within_what_the_score_can_be():
    whole, broken = ["a dog"] * IMAGES, ["a dog with a"] * IMAGES
    systems = {"old": [whole, broken], "new": [broken, whole]}
    new = score_seeds(REFERENCES, systems, ScoreOptions(metrics="dangling"))["new"]
    assert new.intervals["dangling"] == (0, 100)
    assert new.difference_intervals["dangling"] == (-100, 100)


def test_where_only_images_differ_it_is_the_paired_t_test_of_images():
    other = BY_IMAGE + generator.choice([-1, 0, 1], IMAGES)
    new = of_lengths(old=[BY_IMAGE] * 3, new=[other] * 3)["new"]
    paired = stats.ttest_rel(other, BY_IMAGE)
    gap = new.difference_intervals["length"]
    assert gap == pytest.approx(paired.confidence_interval(), abs=0.01)
    assert new.p_values["length"] == pytest.approx(paired.pvalue, abs=0.02)


def test_where_both_differ_their_margins_add_in_squares():
    parts = np.array([0, 1, 1]), BY_IMAGE
    widths = [np.ptp(stats.ttest_1samp(part, 0).confidence_interval()) for part in parts]
    found = of_lengths(only=np.add.outer(*parts)).systems[0].intervals["length"]
    assert np.ptp(found) == pytest.approx(np.hypot(*widths), rel=0.02)


@pytest.mark.parametrize("world", WORLDS)
def test_three_seeds_hold_the_truth_95_times_in_100(world):
    assert coverage(3, WORLDS[world], draws=300)["ours"] >= 0.93


def test_a_system_does_not_differ_from_itself():
    lengths = BY_IMAGE + np.arange(3)[:, None]
    assert of_lengths(old=lengths, new=lengths)["new"].p_values == {"length": 1.0}


def test_means_are_of_each_seeds_own_scores():
    references = {"1": ["a red dog"], "2": ["a blue cat"], "3": ["one green bird"]}
    seeds = [
        {"1": "a red dog", "2": "a cat", "3": "a bird"},
        {"1": "a dog", "2": "a dog", "3": "one green bird"},
    ]
    systems = {"forward": seeds, "backward": seeds[::-1]}
    scores = score_seeds(references, systems, ScoreOptions(metrics="bleu2,cider,unique"))
    for name, own in systems.items():
        alone = [score(references, captions, metrics="bleu2,cider,unique") for captions in own]
        for key in "bleu2", "cider", "unique":
            assert scores[name].by_seed[key] == pytest.approx([one[key] for one in alone])
            assert scores[name][key] == pytest.approx(np.mean([one[key] for one in alone]))
    assert scores.to_dict()["systems"][0]["by_seed"]["unique"] == [3, 2]
    assert (scores.seeds, scores.signature.split("|")[-1]) == (2, "seeds:2")
