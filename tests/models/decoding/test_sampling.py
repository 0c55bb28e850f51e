from collections import Counter

import pytest
import torch
from transformers import MinPLogitsWarper

from tellapart.models.decoding.sampling import Draft, PerRowSampler, finished


class Dice:
    """The same chances at every step. The first is that of END."""

    def __init__(self, rows, *chances):
        self.scores, self.rows = torch.tensor([chances] * rows).log(), []

    def logits(self):
        self.rows.append(len(self.scores))
        return self.scores.clone()

    def keep(self, rows):
        self.scores = self.scores[rows]

    def add(self, tokens):
        assert len(tokens) == len(self.scores)


def draft(opening=(), limit=1, seed=0, min_p=1.0, is_enough=lambda _: False):
    return Draft(opening, limit, seed, min_p, is_enough)


def test_min_p_keeps_the_tokens_near_the_best_in_their_proportions():
    drafts = [draft(seed=seed, min_p=0.3) for seed in range(1000)]
    drawn = Counter(token for (token,) in finished(Dice(1000, 0, 0.6, 0.3, 0.1), drafts))
    assert drawn == {1: pytest.approx(667, abs=50), 2: pytest.approx(333, abs=50)}


def test_a_reply_may_end_after_its_opening_but_is_never_empty():
    assert finished(Dice(2, 0.9, 0.1), [draft(limit=3), draft([7], limit=3)]) == [[1], [7]]


def test_each_row_leaves_the_batch_at_its_own_end():
    dice = Dice(3, 0, 1)
    drafts = [draft(limit=4), draft([7], 2), draft(limit=9, is_enough=lambda text: len(text) == 2)]
    assert finished(dice, drafts) == [[1, 1, 1, 1], [7, 1], [1, 1]]
    assert dice.rows == [3, 2, 1, 1]


def test_each_row_draws_what_transformers_would_with_its_seed_alone():
    scores = torch.randn(20, 50, generator=torch.Generator().manual_seed(0))
    chances = PerRowSampler.of(range(20), 0.1, torch.device("cpu"))
    steps = [chances(None, scores).argmax(-1) for _ in range(3)]
    for seed, own in enumerate(MinPLogitsWarper(0.1)(None, scores).softmax(-1)):
        generator = torch.Generator().manual_seed(seed)
        for step in steps:
            assert step[seed] == torch.multinomial(own[None], 1, generator=generator)
