import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from tellapart.models.decoding.search import beam, sample
from tellapart.training.objectives.policy_gradient import PolicyGradient
from tests import toys

WORDS = 7


def reward(generated):
    return np.array([[len(words) + words.count("x")] for words in generated.sentences], float)


def gradient_and_work(model, baseline):
    objective = PolicyGradient(toys.corpus([["x y z"]] * 3, WORDS), reward, 4, baseline)
    without_onednn = torch.backends.mkldnn.flags(
        enabled=False, allow_tf32=None
    )  # it is not counted
    with FlopCounterMode(display=False) as counter, without_onednn:
        loss = objective(model, toys.batch([0, 1, 2]))
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    return torch.cat([loss[None], *map(torch.flatten, gradients)]), counter.get_total_flops()


def with_all_the_padding(monkeypatch):
    """As on a GPU: each step takes every caption."""
    for module in "base", "recurrent":
        monkeypatch.setattr(f"tellapart.models.captioners.{module}.skips_padding", lambda _: False)


@pytest.mark.parametrize("baseline", ["greedy", "others", "second"])
@pytest.mark.parametrize("kind", toys.KINDS)
def test_a_policy_gradient_is_the_same_for_less_work(kind, baseline, monkeypatch):
    model = toys.captioner(kind, vocabulary=5)
    found, work = gradient_and_work(model, baseline)
    with_all_the_padding(monkeypatch)
    expected, all_work = gradient_and_work(model, baseline)
    assert expected.norm() > 0.01
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    assert work < all_work


@pytest.mark.parametrize("kind", toys.KINDS)
def test_skipping_ended_captions_changes_no_search(kind, monkeypatch):
    model, noise = (
        toys.captioner(kind, vocabulary=5),
        np.random.default_rng(0).random((4, 6, WORDS)),
    )
    memory = model.encode(toys.images(4))
    found = beam(model, memory, 20, WORDS), sample(model, memory, noise)
    with_all_the_padding(monkeypatch)
    expected = beam(model, memory, 20, WORDS), sample(model, memory, noise)
    for own, other in zip(found, expected, strict=True):
        assert len(own.mask.sum(-1).unique()) > 2
        assert own.tokens.equal(other.tokens)
        torch.testing.assert_close(own.log_probs, other.log_probs)


def test_an_lstm_reads_the_words_in_a_gap_of_the_mask():
    model, random = toys.captioner("updown"), torch.Generator().manual_seed(0)
    memory = model.encode(toys.images(4))
    tokens = torch.randint(2, 7, (4, 3, WORDS), generator=random)
    mask = functional.pad(torch.rand(4, 3, WORDS - 2, generator=random) < 0.5, (0, 2))
    whole = model.log_probs(memory, tokens, tokens > 0)
    torch.testing.assert_close(model.log_probs(memory, tokens, mask), whole * mask)
