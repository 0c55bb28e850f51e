import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from tellapart.text.ngrams import CiderD, IdfTable, matching, pairs
from tellapart.text.ngrams.cider import Vectors, cider_d
from tests.text.ngrams.plain import documents, plain_cider, quick, sentences

with_unseen_words = st.lists(st.lists(st.sampled_from("abcxyz"), max_size=9), min_size=1)


def by_ngram_ids(scorer, candidates, own, other):
    vectors = Vectors.of(scorer.index.count(candidates), scorer.idf)
    return cider_d(vectors, scorer.references, own.ravel(), other.ravel()).reshape(own.shape)


both_kernels = pytest.mark.parametrize("score", [CiderD.score_pairs, by_ngram_ids])


def all_pairs(candidates, references):
    return np.indices((len(candidates), len(references)))


@both_kernels
@quick
@given(documents, st.lists(sentences, min_size=1), with_unseen_words)
def test_any_table_and_sentences_match_the_plain_formula(score, table, references, candidates):
    references = [*references, ["x", "y"]]
    scorer = CiderD(references, IdfTable.from_documents(table))
    g = plain_cider(table)
    expected = [[g(c, r) for r in references] for c in candidates]
    scores = score(scorer, candidates, *all_pairs(candidates, references))
    np.testing.assert_allclose(scores, expected, atol=1e-12)


def random_sentences(generator, count):
    return [
        [f"w{word}" for word in generator.zipf(1.5, generator.integers(1, 16))]
        for _ in range(count)
    ]


@both_kernels
@pytest.mark.parametrize("batch_cost", [64, 1 << 14])
def test_matches_pycocoevalcap_in_any_order_and_batch_size(monkeypatch, score, batch_cost):
    monkeypatch.setattr(pairs, "_BATCH_WORDS", batch_cost)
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
    scores = score(scorer, candidates, rows // 3, rows)
    np.testing.assert_allclose(np.bincount(rows // 3, scores) / 3, expected, atol=1e-12)


@pytest.mark.parametrize("longest", [8, 9, 16, 17, 32, 33, 64, 65])
def test_each_width_of_mask_counts_repeats_in_groups_of_any_size(longest):
    generator = np.random.default_rng(longest)
    lengths = [longest, *generator.integers(longest, size=5)]
    references, candidates = (
        [["a"] * longest, *(generator.choice(list("aabc"), n).tolist() for n in lengths)]
        for _ in range(2)
    )
    table = [[reference] for reference in references] + [[["d"]]]
    wanted = [[0, 1, 2], [0, 1, 2], [0, 1], [], [6, 6, 0, 3], [6, 6, 0, 3], [1]]
    own, other = zip(*((c, r) for c, rows in enumerate(wanted) for r in rows), strict=True)
    g = plain_cider(table)
    expected = [g(candidates[c], references[r]) for c, r in zip(own, other, strict=True)]
    scorer = CiderD(references, IdfTable.from_documents(table))
    np.testing.assert_allclose(scorer.score_pairs(candidates, own, other), expected, atol=1e-12)


@pytest.mark.parametrize(("own", "other"), [(-1, 0), (0, -1), (1, 0), (0, 1)])
def test_rows_that_do_not_exist_are_refused(own, other):
    with pytest.raises(IndexError):
        CiderD([["a"]], IdfTable.from_documents([[["a"]]])).score_pairs([["a"]], [own], [other])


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
