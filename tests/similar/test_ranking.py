import numpy as np
import pytest

from tellapart.core.errors import ConfigError, DataError
from tellapart.similar import at_random, nearest, ranking


@pytest.mark.parametrize("k", [1, 3, 29])
def test_nearest_equals_a_full_sort_with_ties_by_id(monkeypatch, k):
    monkeypatch.setattr(ranking, "_BATCH_SCORES", 200)
    monkeypatch.setattr(ranking, "_LEAST_ROWS", 1)
    generator = np.random.default_rng(0)
    numbers = generator.permutation(30).tolist()
    scores = generator.choice([-np.inf, 0, 1, 2], (30, 30))
    given = scores.copy()
    sets = nearest([str(n) for n in numbers], lambda rows: given[rows], k, "test")
    for i, number in enumerate(numbers):
        others = sorted((-scores[i, j], numbers[j]) for j in range(30) if j != i)
        assert sets.neighbours[str(number)] == [str(other) for _, other in others[:k]]
    assert np.array_equal(given, scores)


def test_a_similarity_that_is_not_a_number_is_refused():
    with pytest.raises(DataError, match="not a number for b"):
        nearest(["a", "b"], lambda rows: np.array([[0, 1], [np.nan, 0]])[rows], 1, "test")


def test_random_sets_are_seeded_and_hold_only_other_images():
    ids = list("abcdefg")
    sets = at_random(ids, 5, seed=1)
    assert all(len({image, *others}) == 6 for image, others in sets.neighbours.items())
    assert sets == at_random(ids, 5, seed=1) != at_random(ids, 5, seed=2)


def test_k_must_fit_the_images():
    with pytest.raises(DataError, match="at least 3 images"):
        at_random(["a", "b"], 2, seed=0)
    with pytest.raises(ConfigError, match="at least 1"):
        at_random(["a", "b"], 0, seed=0)
