import math
from statistics import mean

import numpy as np
import pytest
import torch

from tellapart.core.config.schema import ListenerConfig
from tellapart.models.listeners.trained import Vsepp
from tellapart.training.objectives.csgd import (
    ContentSensitive,
    GlobalDiscriminative,
    hardest_in_batch_reward,
)
from tellapart.training.objectives.rewards import CiderReward, Generated, RewardSum
from tests import toys
from tests.training.objectives.transcriptions import END, PlainCider

MAX_WORDS = 6


def random_case(seed):
    corpus = toys.corpus(toys.random_captions(12, seed), MAX_WORDS)
    sentences = [own[0].split()[:MAX_WORDS] for own in toys.random_captions(20, seed + 100)]
    sentences[0] = ["never", "seen"]
    images = np.random.default_rng(seed).integers(12, size=20)
    closed = [s if len(s) == MAX_WORDS else [*s, END] for s in sentences]
    return corpus, Generated(images, sentences, MAX_WORDS), closed, PlainCider(corpus.captions)


@pytest.mark.parametrize("seed", range(3))
def test_dcr_reward_is_equations_10_and_11(seed):
    corpus, generated, closed, plain = random_case(seed)
    weights = np.random.default_rng(seed).uniform(0.75, 1.5, len(corpus.sentences))
    neighbours = (np.arange(12)[:, None] + [1, 5]) % 12
    expected = []
    for image, words in zip(generated.images, closed, strict=True):
        own = zip(weights[corpus.captions_of(image)], plain.references[image], strict=True)
        others = [r for other in neighbours[image] for r in plain.references[other]]
        between = mean(plain.g(words, reference) for reference in others)
        expected.append(mean(w * plain.g(words, reference) for w, reference in own) - 0.4 * between)
    assert CiderReward(corpus, weights, 0.4, neighbours)(generated)[:, 0] == pytest.approx(expected)


def test_a_caption_cut_at_the_limit_gets_no_end_word():
    corpus = toys.corpus([["a red mug here"], ["the blue cup there"]])
    reward, words = CiderReward(corpus, np.ones(2)), [["a", "red", "mug", "here"]]
    assert reward(Generated(np.array([0]), words, max_words=5)).item() == pytest.approx(10)
    # Without the end word it lacks one of 4, 3 and 2 n-grams, and one bigram of length.
    cosines = [1, math.sqrt(3 / 4), math.sqrt(2 / 3), math.sqrt(1 / 2)]
    cut = reward(Generated(np.array([0]), words, max_words=4)).item()
    assert cut == pytest.approx(10 * mean(cosines) * math.exp(-1 / 72))


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_content_sensitive_reward_is_equation_3_and_keeps_no_state(seed, repeats):
    corpus, generated, closed, plain = random_case(seed)
    reward = ContentSensitive(corpus, phrase_threshold=1.0, word_threshold=0.3, repeats=repeats)
    reward(random_case(seed + 1)[1])
    rewards = reward(generated)
    assert (rewards > 0).any()
    assert (reward(generated) == rewards).all()
    for row, image, words in zip(rewards, generated.images, closed, strict=True):
        expected = plain.content_sensitive(words, image, 1.0, 0.3, repeats)
        assert row == pytest.approx(expected + [0] * (MAX_WORDS - len(words)))


def test_content_sensitive_reward_by_hand():
    # Of 200 images one has "kite", whose idf of ln 200 = 5.3 passes lambda. "a" has idf 0.
    corpus = toys.corpus([["a kite"]] + [["a dog"]] * 199)
    generated = Generated(np.array([0, 1]), [["a", "kite"], ["a", "dog"]], 3)
    rewards = ContentSensitive(corpus, 5, 1)(generated)
    # Each of three orders has cosine 1, and all its weighty n-grams hold "kite".
    assert rewards == pytest.approx(np.array([[0, 30, 0], [0, 0, 0]]))


@pytest.mark.parametrize(("repeats", "pays"), [(True, True), (False, False)])
def test_saying_a_rare_word_again_pays_only_in_the_literal_reading(repeats, pays):
    corpus = toys.corpus([["a kite flies high"]] + [["a dog"]] * 199)
    generated = Generated(np.array([0, 0]), [["kite"], ["kite"] * 3], 5)
    once, thrice = ContentSensitive(corpus, 5, 1, repeats)(generated)
    assert (thrice[1:].sum() > 0) == pays
    assert (thrice.sum() > once.sum()) == pays


def test_hardest_in_batch_reward_by_hand():
    scores = torch.tensor([[0.5, 0.9, 0.4], [0.5, 0.9, 0.4], [0.6, 0.1, 0.7]])
    images = torch.tensor([0, 0, 1])
    rewards = hardest_in_batch_reward(scores, images[:, None] == images, margin=0.2)
    assert rewards.tolist() == pytest.approx([-0.1 - 0.3, 0, -0.1], abs=1e-6)


def test_a_batch_of_one_image_has_no_batch_reward():
    rewards = hardest_in_batch_reward(torch.rand(3, 3), torch.ones(3, 3, dtype=torch.bool), 0.2)
    assert rewards.tolist() == [0, 0, 0]


def test_global_discriminative_reward_is_equations_4_to_6():
    corpus, generated, _, _ = random_case(0)
    images = toys.images(12)
    torch.manual_seed(0)
    listener = Vsepp(ListenerConfig(word_width=4, width=8), corpus.vocabulary, toys.POOLED)
    hardest = (np.arange(12) + 3) % 12
    reward = GlobalDiscriminative(listener, listener.image_vectors(images), hardest, 1.0, 0.5, 0.2)

    s = listener(images, generated.sentences).detach().numpy()
    expected = []
    for c, image in enumerate(generated.images):
        others = [(d, other) for d, other in enumerate(generated.images) if other != image]
        r_h = -max(0, 0.2 + s[hardest[image], c] - s[image, c])
        r_b = -max(max(0, 0.2 + s[image, d] - s[image, c]) for d, _ in others)
        r_b -= max(max(0, 0.2 + s[other, c] - s[image, c]) for _, other in others)
        expected.append(r_h + 0.5 * r_b)
    assert reward(generated)[:, 0] == pytest.approx(expected, abs=1e-5)


def test_every_word_gets_the_sentence_reward_and_its_own():
    corpus, generated, _, _ = random_case(0)
    sentence = CiderReward(corpus, np.ones(len(corpus.sentences)))
    word = ContentSensitive(corpus, 1.0, 0.3)
    total = RewardSum([(1, sentence), (2, word)])(generated)
    assert total[:, 1] == pytest.approx(sentence(generated)[:, 0] + 2 * word(generated)[:, 1])
