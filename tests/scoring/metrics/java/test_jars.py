"""The jars' own tests are in test_meteor.py and test_spice.py; these check the wrapping."""

import numpy as np
import pytest

from tellapart.api.score import score
from tellapart.integrations.pycocoevalcap import Meteor, Spice
from tellapart.scoring.metrics.java import meteor, spice
from tellapart.scoring.metrics.java.meteor import meteor_from_statistics

GTS, RES = {1: ["a red mug"], 2: ["a dog"]}, {1: ["a mug"], 2: ["two cats run"]}
COUNTS = np.zeros((2, 23))
COUNTS[:, :4] = [2, 3, 1, 1], [3, 2, 0, 1]
COUNTS[0, 4:8], COUNTS[0, 20:] = 1, 2


def stand_in(answer):
    def jar(candidates, references):
        assert (candidates, references) == (["a mug", "two cats run"], list(GTS.values()))
        return answer

    return jar


def test_meteor_pools_counts_and_spice_averages(monkeypatch):
    monkeypatch.setattr(meteor, "meteor_statistics", stand_in(COUNTS))
    monkeypatch.setattr(spice, "spice_scores", stand_in(np.array([0.5, 0.25])))
    pooled, each = meteor_from_statistics(COUNTS.sum(axis=0)), meteor_from_statistics(COUNTS)
    assert pooled != pytest.approx(each.mean())

    result = score(GTS, {1: "A mug.", 2: "Two cats run!"}, metrics="meteor,spice", bootstrap=100)
    assert dict(result) == pytest.approx({"meteor": 100 * pooled, "spice": 37.5})
    assert result.systems[0].intervals["meteor"] == pytest.approx((0, 100 * each[0]))
    assert Meteor().compute_score(GTS, RES) == (pytest.approx(pooled), pytest.approx(each))
    assert Spice().compute_score(GTS, RES) == (0.375, [{"All": {"f": 0.5}}, {"All": {"f": 0.25}}])
