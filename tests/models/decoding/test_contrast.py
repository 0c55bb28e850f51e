import math

import numpy as np
import pytest
import torch

from tellapart.models.decoding.contrast import Contrast, contrasted
from tellapart.models.decoding.search import beam, sample
from tests import toys
from tests.models.decoding.test_search import captions_of


def test_contrast_by_hand():
    target, other = [0.6, 0.35, 0.05], [0.9, 0.05, 0.05]
    scores = contrasted(torch.tensor([[target, other]]).log(), 2.0)[0]
    expected = [math.log(0.6 * 0.8**2), math.log(0.35 * 1.75**2), -math.inf]
    assert scores.tolist() == pytest.approx(expected, abs=1e-6)


def chance(model, image, tokens):
    return toys.word_log_probs(model, image, tokens, as_generated=True)[-1].exp().item()


def plain_score(model, images, rows, caption, strength):
    """The definition, one token at a time."""
    total, group = 0.0, [toys.one_image(images, row) for row in rows]
    for length, token in enumerate(caption):
        chances = [[chance(model, i, [*caption[:length], t]) for t in range(4)] for i in group]
        own, mean = chances[0][token], np.mean([p[token] for p in chances])
        if own < 0.1 * max(chances[0]):
            return -math.inf
        total += math.log(own) + strength * math.log(own / mean)
    return total


@pytest.mark.parametrize("kind", ["transformer", "updown"])
def test_a_wide_beam_under_contrast_is_exhaustive_search(kind):
    model, images = toys.captioner(kind, vocabulary=4), toys.images(6)
    found = beam(Contrast(model, 3, 1.5), model.encode(images), 20, 3)
    for target, rows in enumerate([(0, 1, 2), (3, 4, 5)]):
        exact = [(plain_score(model, images, rows, c, 1.5), c) for c in toys.every_caption(4, 3)]
        possible = sorted((pair for pair in exact if pair[0] > -math.inf), reverse=True)
        scores, captions = zip(*possible, strict=True)
        assert captions_of(found, target)[: len(captions)] == list(captions)
        assert found.log_probs[target, : len(scores)].tolist() == pytest.approx(scores, abs=1e-4)


def test_the_greedy_caption_can_ride_along_with_samples():
    model, noise = toys.captioner(), np.random.default_rng(0).random((5, 2, 8))
    memory = model.encode(toys.images(5))
    mixed = sample(model, memory, noise, last_is_greedy=True)
    best, drawn = beam(model, memory, 1, 8), sample(model, memory, noise)
    for image in range(5):
        expected = [captions_of(drawn, image)[0], captions_of(best, image)[0]]
        assert captions_of(mixed, image) == expected
