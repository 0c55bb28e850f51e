import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tellapart.core.config.schema import DcrConfig
from tellapart.text.vocabulary import FIRST_WORD
from tellapart.training.objectives.cross_entropy import (
    CrossEntropy,
    NegativeSamples,
    floored_likelihood,
    long_tail_weights,
    unlikelihood,
)
from tests import toys

NEIGHBOURS = (np.arange(6)[:, None] + [1, 2]) % 6
ROWS = [4, 0, 3]


@pytest.fixture
def corpus():
    captions = toys.random_captions(6, seed=0)
    captions[1].append(captions[0][0])  # a negative that equals a caption of the target
    return toys.corpus(captions, max_words=7, min_count=3)


def objective(corpus, **settings):
    weights = np.random.default_rng(0).uniform(0.75, 1.5, len(corpus.sentences))
    long_tail = long_tail_weights(len(corpus.vocabulary.words), 1.0, 0.5)
    negatives = NegativeSamples(corpus, NEIGHBOURS, DcrConfig(**settings))
    return CrossEntropy(corpus, 5, weights, long_tail, negatives)


def test_long_tail_weights_by_hand():
    assert long_tail_weights(6, 2.0, 1 / 3).tolist() == [1, 1, 1, 1, 1.5, 2, 2.5, 3]


def test_the_two_negative_forms_by_hand():
    log_probs = torch.tensor([0.5, 1e-4, 1.0]).log()
    assert floored_likelihood(log_probs, -5).tolist() == pytest.approx([-math.log(2), -5, 0])
    assert unlikelihood(log_probs)[:2].tolist() == pytest.approx([math.log(2), 1e-4], rel=1e-3)
    assert unlikelihood(log_probs).isfinite().all()


@pytest.mark.parametrize("form", ["floor", "unlikelihood"])
def test_loss_is_equations_9_14_and_15(corpus, form):
    model, batch = toys.captioner(vocabulary=len(corpus.vocabulary)), toys.batch(ROWS)
    loss = objective(
        corpus, alpha_ns=0.1, negative_form=form, negative_floor=-2.5, negatives_per_image=99
    )
    total, positive_tokens = 0, 0
    for place, image in enumerate(ROWS):
        picture = toys.one_image(batch.images, place)

        def words_of(caption, picture=picture):
            tokens = corpus.tokens(caption)
            return zip(tokens, toys.word_log_probs(model, picture, tokens).tolist(), strict=True)

        for caption in corpus.captions_of(image):
            for token, log_p in words_of(caption):
                total -= loss.caption_weights[caption] * loss.token_weights[token] * log_p
                positive_tokens += 1
        own_words = {word for sentence in corpus.captions[image] for word in sentence}
        for caption in (c for other in NEIGHBOURS[image] for c in corpus.captions_of(other)):
            if corpus.sentences[caption] in corpus.captions[image]:
                continue
            weight = 0.1 * loss.caption_weights[caption]
            for token, log_p in words_of(caption):
                if form == "floor":
                    total += weight * max(log_p, -2.5)
                elif token >= FIRST_WORD and corpus.vocabulary.decode([token])[0] not in own_words:
                    total -= weight * math.log(1 - math.exp(log_p))
    assert loss(model, batch).item() == pytest.approx(total / positive_tokens, rel=1e-5)


def test_a_few_drawn_negatives_stand_for_all(corpus):
    model = toys.captioner("fc", len(corpus.vocabulary))
    whole = objective(corpus, alpha_ns=0.3, negatives_per_image=99)(model, toys.batch(ROWS)).item()
    few = objective(corpus, alpha_ns=0.3, negatives_per_image=1)
    estimates = [few(model, toys.batch(ROWS, seed)).item() for seed in range(150)]
    error = np.std(estimates) / math.sqrt(len(estimates))
    assert 0 < error < 0.05
    assert np.mean(estimates) == pytest.approx(whole, abs=3 * error)


def test_an_image_whose_negatives_all_equal_its_captions_has_none():
    corpus = toys.corpus([["a mug"]] * 6)
    model = toys.captioner(vocabulary=len(corpus.vocabulary))
    with_negatives, without = objective(corpus, alpha_ns=0.5), objective(corpus, alpha_ns=0.0)
    assert with_negatives(model, toys.batch(ROWS)) == without(model, toys.batch(ROWS))


def test_drawing_fewer_positives_does_not_strengthen_the_negatives():
    corpus = toys.corpus([[f"a {word}"] * 4 for word in "uvwxyz"])
    model = toys.captioner(vocabulary=len(corpus.vocabulary))
    settings = {"alpha_ns": 0.1, "negatives_per_image": 99}
    whole = replace(objective(corpus, **settings), caption_weights=np.ones(24))
    one = replace(whole, captions_per_image=1)
    torch.testing.assert_close(one(model, toys.batch(ROWS)), whole(model, toys.batch(ROWS)))
