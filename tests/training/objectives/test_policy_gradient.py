import numpy as np
import pytest
import torch

from tellapart.training.listener import ranking_loss, softmax_loss
from tellapart.training.objectives.csgd import credited
from tellapart.training.objectives.policy_gradient import PolicyGradient
from tests import toys

MAX_WORDS = 3


def sentence_reward(words):
    return [2.0 + words.count("x") - 0.7 * len(words) + (words[0] == "y")]


def word_reward(words):
    return [float(place < len(words) and words[place] == "x") for place in range(MAX_WORDS)]


def gradient(model, loss):
    parts = torch.autograd.grad(loss, list(model.parameters()))
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize("baseline", ["greedy", "others", "second"])
@pytest.mark.parametrize("reward", [sentence_reward, word_reward])
def test_the_gradient_agrees_with_exact_enumeration(baseline, reward):
    corpus, batch = toys.corpus([["x y"]], MAX_WORDS), toys.batch([0])
    model = toys.captioner("fc", vocabulary=4, dropout=0.5, width=4)
    exact = 0
    for caption in toys.every_caption(4, MAX_WORDS):
        log_probs = toys.word_log_probs(model, batch.images, caption, as_generated=True)
        rewards = torch.tensor(reward(corpus.vocabulary.decode(caption)))
        if len(rewards) == 1:
            exact -= log_probs.sum().exp() * rewards[0]  # minus the expected reward itself
        else:
            exact -= log_probs.sum().exp().detach() * (rewards[: len(caption)] @ log_probs)
    expected = gradient(model, exact / corpus.mean_tokens)

    def rewards(generated):
        return np.array([reward(words) for words in generated.sentences])

    objective = PolicyGradient(corpus, rewards, 40_000, baseline)
    estimate = gradient(model, objective(model.train(), batch))
    assert (estimate - expected).norm() < 0.05 * expected.norm()


def last_word_pays_the_first(words):
    return [float(words[-1] == "x"), *[0.0] * (MAX_WORDS - 1)]


def first_word_pays_the_others(words):
    return [float(0 < place < len(words) and words[0] == "x") for place in range(MAX_WORDS)]


@pytest.mark.parametrize(
    ("credit", "reward", "is_unbiased"),
    [
        ("word", first_word_pays_the_others, False),
        ("to_go", first_word_pays_the_others, True),
        ("to_go", last_word_pays_the_first, False),
        ("caption", first_word_pays_the_others, True),
        ("caption", last_word_pays_the_first, True),
    ],
)
def test_which_credit_gives_the_gradient_of_the_expected_sum(credit, reward, is_unbiased):
    corpus, batch = toys.corpus([["x y"]], MAX_WORDS), toys.batch([0])
    model = toys.captioner("fc", vocabulary=4, dropout=0.5, width=4)
    exact = 0
    for caption in toys.every_caption(4, MAX_WORDS):
        log_probs = toys.word_log_probs(model, batch.images, caption, as_generated=True)
        exact -= log_probs.sum().exp() * sum(reward(corpus.vocabulary.decode(caption)))
    expected = gradient(model, exact / corpus.mean_tokens)

    def rewards(generated):
        return credited(np.array([reward(words) for words in generated.sentences]), credit)

    estimate = gradient(model, PolicyGradient(corpus, rewards, 40_000, "others")(model, batch))
    error = (estimate - expected).norm() / expected.norm()
    assert error < 0.06 if is_unbiased else error > 0.2


@pytest.mark.parametrize("baseline", ["greedy", "others", "second"])
def test_a_constant_reward_teaches_nothing(baseline):
    def constant(generated):
        return np.full((len(generated.sentences), 1), 3.0)

    objective = PolicyGradient(toys.corpus([["x y"]] * 2), constant, 4, baseline)
    assert objective(toys.captioner(vocabulary=4), toys.batch([0, 1])).item() == 0


def test_softmax_loss_agrees_with_a_plain_transcription():
    scores, images = torch.rand(4, 4, generator=torch.Generator().manual_seed(0)), [0, 1, 0, 2]
    odds, expected = (scores.double() / 0.07).exp(), 0
    for pair in range(4):
        rivals = [other for other in range(4) if other == pair or images[other] != images[pair]]
        for among in odds[pair, rivals], odds[rivals, pair]:
            expected -= (odds[pair, pair] / among.sum()).log().item() / 4
    same_image = torch.tensor(images)[:, None] == torch.tensor(images)
    assert softmax_loss(scores, same_image) == pytest.approx(expected, rel=1e-5)


def test_ranking_loss_by_hand():
    scores = torch.tensor([[0.5, 0.4, 0.6], [0.0, 0.9, 0.0], [0.45, 0.0, 0.9]])
    same_image = torch.eye(3, dtype=torch.bool)
    # Only pair 0 is within the margin: by 0.1 and 0.3 of two captions, by 0.15 of one image.
    assert ranking_loss(scores, same_image, 0.2, hardest=False) == pytest.approx(0.55 / 3)
    assert ranking_loss(scores, same_image, 0.2, hardest=True) == pytest.approx(0.45 / 3)
    assert ranking_loss(scores, torch.ones(3, 3, dtype=torch.bool), 0.2, hardest=True) == 0
