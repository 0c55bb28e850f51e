import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from tellapart.ngrams import CiderD, IdfTable, matching
from tests.ngrams.plain import documents, plain_cider, quick, sentences

with_unseen_words = st.lists(st.lists(st.sampled_from("abcxyz"), max_size=9), min_size=1)


def all_pairs(candidates, references):
    return np.indices((len(candidates), len(references)))


@quick
@given(documents, st.lists(sentences, min_size=1), with_unseen_words)
def test_any_table_references_and_candidates_match_the_plain_formula(table, references, candidates):
    references = [*references, ["x", "y"]]
    scorer = CiderD(references, IdfTable.from_documents(table))
    g = plain_cider(table)
    expected = [[g(c, r) for r in references] for c in candidates]
    scores = scorer.score_pairs(candidates, *all_pairs(candidates, references))
    np.testing.assert_allclose(scores, expected, atol=1e-12)


def random_sentences(generator, count):
    return [
        [f"w{word}" for word in generator.zipf(1.5, generator.integers(1, 16))]
        for _ in range(count)
    ]


@pytest.mark.parametrize("batch_cost", [64, 1 << 14])
def test_matches_pycocoevalcap_in_any_order_and_batch_size(monkeypatch, batch_cost):
    monkeypatch.setattr(matching, "_BATCH_COST", batch_cost)
    generator = np.random.default_rng(0)
    references, candidates = random_sentences(generator, 600), random_sentences(generator, 200)
    images = [references[start : start + 3] for start in range(0, 600, 3)]
    _, expected = Cider().compute_score(
        {i: [" ".join(s) for s in image] for i, image in enumerate(images)},
        {i: [" ".join(s)] for i, s in enumerate(candidates)},
    )
    rows = generator.permutation(600)
    scorer = CiderD(references, IdfTable.from_documents(images))
    scores = scorer.score_pairs(candidates, rows // 3, rows)
    np.testing.assert_allclose(np.bincount(rows // 3, scores) / 3, expected, atol=1e-12)


def test_scoring_leaves_no_state_behind():
    references = [["a", "red", "mug"], ["a", "blue", "cup"]]
    scorer = CiderD(references, IdfTable.from_documents([[r] for r in references]))
    first = scorer.score_pairs([["red", "mug", "new"]], [0, 0], [0, 1])
    scorer.score_pairs([["blue", "other", "new", "words"]], [0], [1])
    assert first[0] > 0
    assert scorer.score_pairs([["red", "mug", "new"]], [0, 0], [0, 1]).tolist() == first.tolist()


def test_more_words_than_sixteen_bits_hold():
    references = [[f"w{i}" for i in range(start, start + 35_000)] for start in (0, 35_000)]
    scorer = CiderD(references, IdfTable.from_documents([[r] for r in references]))
    scores = scorer.score_pairs(references, *all_pairs(references, references))
    np.testing.assert_allclose(scores, 10 * np.eye(2))


def test_no_pairs_give_no_scores():
    assert CiderD([["a"]], IdfTable.from_documents([[["a"]]])).score_pairs([], [], []).size == 0
