"""BLEU, ROUGE-L, CIDEr and CIDErBtw equal pycocoevalcap's, overall and for each image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from tellapart.api.score import score
from tests.text.ngrams.plain import plain_cider, quick, sentences

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

texts = sentences.map(" ".join)
corpora = st.lists(
    st.tuples(texts, st.lists(texts, min_size=1, max_size=4)), min_size=3, max_size=8
)


def as_dicts(corpus):
    # A word of its own in each image keeps CIDEr defined.
    references = {i: [*own, f"only{i}"] for i, (_, own) in enumerate(corpus)}
    return references, {i: [candidate] for i, (candidate, _) in enumerate(corpus)}


def assert_same(system, key, overall, each):
    assert system[key] == pytest.approx(100 * overall, abs=1e-9)
    ours = [scores[key] for scores in system.per_image.values()]
    np.testing.assert_allclose(ours, 100 * np.array(each), atol=1e-9)


@quick
@given(corpora)
def test_bleu_rouge_and_cider(corpus):
    gts, res = as_dicts(corpus)
    (system,) = score(gts, res, metrics="bleu,rouge,cider", per_image=True).systems
    for n, (overall, each) in enumerate(zip(*Bleu().compute_score(gts, res), strict=True), 1):
        assert_same(system, f"bleu{n}", overall, each)
    assert_same(system, "rouge_l", *Rouge().compute_score(gts, res))
    assert_same(system, "cider", *Cider().compute_score(gts, res))


@quick
@given(corpora, st.data())
def test_ciderbtw_with_both_idf_sources_and_sets_of_any_size(corpus, data):
    gts, res = as_dicts(corpus)
    others = {i: st.sampled_from([j for j in gts if j != i]) for i in gts}
    sets = {i: data.draw(st.lists(others[i], min_size=1, unique=True)) for i in gts}
    between = {i: [text for j in sets[i] for text in gts[j]] for i in gts}
    options = {"similar": sets, "metrics": "ciderbtw", "per_image": True}
    (system,) = score(gts, res, **options).systems
    assert_same(system, "ciderbtw", *Cider().compute_score(between, res))

    g = plain_cider([[text.split() for text in own] for own in gts.values()])
    each = [np.mean([g(res[i][0].split(), text.split()) for text in between[i]]) for i in gts]
    (system,) = score(gts, res, btw_idf="cider", **options).systems
    assert_same(system, "ciderbtw", np.mean(each), each)


def test_rouge_beyond_a_machine_word():
    generator = np.random.default_rng(0)
    text = lambda words: " ".join(generator.choice(list("abcdef"), words))  # noqa: E731
    gts, res = {0: [text(150), text(63)]}, {0: [text(200)]}
    (system,) = score(gts, res, metrics="rouge_l", per_image=True).systems
    assert_same(system, "rouge_l", *Rouge().compute_score(gts, res))


@quick
@given(corpora)
def test_cider_pick(corpus):
    gts, res = as_dicts(corpus)
    similar = {i: [(i + step) % len(gts) for step in range(1, 2 + i % 2)] for i in gts}
    g = plain_cider([[text.split() for text in own] for own in gts.values()])

    def cider(caption, image):
        return np.mean([g(res[caption][0].split(), text.split()) for text in gts[image]])

    picked = [all(cider(i, i) > cider(i, j) + 1e-11 for j in similar[i]) for i in gts]
    (system,) = score(gts, res, similar=similar, metrics="cider_pick", per_image=True).systems
    assert_same(system, "cider_pick", np.mean(picked), picked)


def test_cider_pick_on_coco(shared_data):
    coco = shared_data / "coco"
    scores = score(
        coco / "karpathy_test.json",
        coco / "outputs" / "tda_csgd.json",
        similar=coco / "similar_test.json",
        metrics="cider_pick",
    )
    assert scores["cider_pick"] == pytest.approx(36.3, abs=0.05)
