from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from tellapart.models.decoding.ensemble import Ensemble
from tellapart.models.decoding.search import beam, sample
from tellapart.text.vocabulary import END, UNKNOWN
from tests import toys


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def captions_of(found, image):
    pairs = zip(found.tokens[image], found.mask[image], strict=True)
    return [tokens[mask].tolist() for tokens, mask in pairs]


def exact_log_probs(model, image, vocabulary, max_words):
    return {
        tuple(caption): toys.word_log_probs(model, image, caption, as_generated=True).sum().item()
        for caption in toys.every_caption(vocabulary, max_words)
    }


@pytest.mark.parametrize("kind", toys.KINDS)
def test_a_beam_of_one_is_greedy(kind):
    model = toys.captioner(kind)
    memory = model.encode(toys.images(6))
    narrow, plain = (
        beam(model, memory, 1, 7),
        sample(model, memory, noise(6, 1, 7), last_is_greedy=True),
    )
    assert narrow.tokens.tolist() == plain.tokens.tolist()
    torch.testing.assert_close(narrow.log_probs, plain.log_probs)


@pytest.mark.parametrize("kind", toys.KINDS)
def test_a_wide_beam_is_exhaustive_search(kind):
    model, images = toys.captioner(kind, vocabulary=5), toys.images(2)
    found = beam(model, model.encode(images), 50, 3)
    for row in range(2):
        exact = exact_log_probs(model, toys.one_image(images, row), 5, 3)
        ranked = sorted(exact, key=exact.get, reverse=True)
        assert [tuple(caption) for caption in captions_of(found, row)[: len(exact)]] == ranked
        expected = [exact[caption] for caption in ranked] + [-torch.inf] * (50 - len(exact))
        assert found.log_probs[row].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", toys.KINDS)
def test_a_beam_does_not_depend_on_the_other_images(kind):
    model, images = toys.captioner(kind), toys.images(5)
    together = beam(model, model.encode(images), 3, 6)
    for row in range(5):
        alone = beam(model, model.encode(toys.one_image(images, row)), 3, 6)
        assert captions_of(alone, 0) == captions_of(together, row)


def test_samples_follow_the_models_distribution():
    model, image = toys.captioner(vocabulary=4), toys.images(1)
    drawn = sample(model, model.encode(image), noise(1, 4000, 3))
    counts = Counter(map(tuple, captions_of(drawn, 0)))
    exact = exact_log_probs(model, image, 4, 3)
    assert set(counts) <= set(exact)
    expected = 4000 * torch.tensor(list(exact.values()), dtype=torch.float64).softmax(0)
    assert chisquare([counts[caption] for caption in exact], expected).pvalue > 0.001


def test_no_caption_is_empty_or_holds_the_unknown_word():
    model = toys.captioner()
    model.word_bias.data[[END, UNKNOWN]] = torch.tensor([20.0, 40.0])
    memory = model.encode(toys.images(3))
    for found in (
        sample(model, memory, noise(3, 4, 5)),
        beam(model, memory, 3, 5),
    ):
        assert (found.tokens[..., 0] > UNKNOWN).all()
        assert (found.tokens[..., 1:] == END).all()
        assert found.tokens.shape[-1] == 2  # the loop stops once all have ended


def test_an_ensemble_averages_its_members_probabilities():
    members, image = [toys.captioner("att2in"), toys.captioner("transformer")], toys.images(1)
    found = beam(Ensemble(members), [member.encode(image) for member in members], 4, 5)
    for caption, log_prob in zip(captions_of(found, 0), found.log_probs[0], strict=True):
        first, second = (toys.word_log_probs(m, image, caption, True).exp() for m in members)
        torch.testing.assert_close(log_prob, ((first + second) / 2).log().sum())
