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


def draft(opening=(), limit=1, seed=0, min_p=1.0, is_enough=lambda _: False, row=0, guarded=False):
    return Draft(row, opening, limit, seed, min_p, is_enough, guarded)


def tokens(dice, drafts, barred=()):
    return [written.tokens for written in finished(dice, drafts, barred, ())]


def test_min_p_keeps_the_tokens_near_the_best_in_their_proportions():
    drafts = [draft(seed=seed, min_p=0.3) for seed in range(1000)]
    drawn = Counter(token for (token,) in tokens(Dice(1, 0, 0.6, 0.3, 0.1), drafts))
    assert drawn == {1: pytest.approx(667, abs=50), 2: pytest.approx(333, abs=50)}


def test_a_reply_may_end_after_its_opening_but_is_never_empty():
    assert tokens(Dice(2, 0.9, 0.1), [draft(limit=3), draft([7], limit=3, row=1)]) == [[1], [7]]


def test_drafts_share_a_row_until_they_differ_and_leave_it_at_their_own_end():
    dice = Dice(2, 0, 0.6, 0.4)
    drafts = [draft(limit=4), draft([7], 2, row=1), draft(limit=9, is_enough=lambda t: len(t) == 2)]
    drafts.append(draft(limit=3, guarded=True))
    assert tokens(dice, drafts, [[], [1]]) == [[1, 1, 1, 1], [7, 1], [1, 1], [1, 2, 1]]
    assert dice.rows == [2, 1, 2, 1]


@pytest.mark.parametrize(("stop", "endings"), [(0.2, [0, 1, 2]), (0.01, []), (0.9, [])])
def test_an_ending_is_where_a_full_stop_was_likely_but_was_not_written(stop, endings):
    (written,) = finished(Dice(1, 0, 1 - stop, stop), [draft(limit=3)], (), [2])
    assert written.endings == endings


def test_each_row_draws_what_transformers_would_with_its_seed_alone():
    scores = torch.randn(20, 50, generator=torch.Generator().manual_seed(0))
    chances = PerRowSampler.of(range(20), 0.1, torch.device("cpu"))
    steps = [chances(None, scores).argmax(-1) for _ in range(3)]
    for seed, own in enumerate(MinPLogitsWarper(0.1)(None, scores).softmax(-1)):
        generator = torch.Generator().manual_seed(seed)
        for step in steps:
            assert step[seed] == torch.multinomial(own[None], 1, generator=generator)
