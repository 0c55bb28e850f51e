from itertools import chain
from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellapart.similar import by_cider, cider, nearest
from tellapart.text.ngrams import CiderD, IdfTable
from tests.text.ngrams.plain import documents, plain_cider, quick


def exhaustive(ids, captions, k):
    g = plain_cider(captions)
    similarity = np.array(
        [[mean(g(c, r) for c in own for r in other) for other in captions] for own in captions]
    )
    return nearest(ids, lambda rows: similarity.round(12)[rows], k, "cider")


@quick
@given(documents, st.data())
def test_sets_equal_an_exhaustive_search(captions, data):
    ids = data.draw(st.permutations([str(i + 7) for i in range(len(captions))]))
    k = data.draw(st.integers(1, len(captions) - 1))
    assert by_cider(ids, captions, k) == exhaustive(ids, captions, k)


@pytest.mark.parametrize(
    "captions",
    [
        [[["the", "same"]]] * 9,
        [[["red", "mug"]]] * 6 + [[["red", "dog"]], [["a", "dog"]], [["a", "mug"]]],
        [[[word]] for word in "abcdefghi"],
        [[[word]] for word in "abcdef"] + [[["x"]], [["x"] * 70], [["x"] * 140]],
    ],
    ids=["all equal", "copies", "nothing shared", "shared but penalised to zero"],
)
def test_ties_go_to_the_lowest_id(captions):
    ids = list("512349876")
    assert by_cider(ids, captions, 2) == exhaustive(ids, captions, 2)


def test_pruning_in_many_batches_loses_nothing(monkeypatch):
    monkeypatch.setattr(cider, "_BATCH_BOUNDS", 20_000)
    monkeypatch.setattr(cider, "_BATCH_PAIRS", 500)
    generator = np.random.default_rng(0)
    words = lambda: [f"w{w}" for w in generator.zipf(1.4, generator.integers(3, 25))]  # noqa: E731
    captions = [[words(), words()] for _ in range(300)]
    ids = [str(i) for i in range(300)]
    flat = list(chain.from_iterable(captions))
    scores = CiderD(flat, IdfTable.from_documents(captions)).score_pairs(
        flat, *np.indices((600, 600))
    )
    similarity = scores.reshape(300, 2, 300, 2).mean(axis=(1, 3)).round(12)
    assert by_cider(ids, captions, 2) == nearest(ids, lambda rows: similarity[rows], 2, "cider")
