"""The one search loop, and its two ways to choose: sampling and beam."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from tellapart.text.ngrams.ragged import Floats
from tellapart.text.vocabulary import END


class Stepper(Protocol):
    """A captioner, or a wrapper around some. Its state has ``image_rows`` and ``select(rows)``."""

    def start(self, memory: Any) -> Any: ...

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]: ...


@dataclass(frozen=True)
class Hypotheses:
    tokens: Tensor  # (images, captions, words); END from a caption's end onwards
    log_probs: Tensor  # (images, captions)

    @property
    def mask(self) -> Tensor:
        """True on each word and on the END that closes the caption."""
        ends = self.tokens == END
        return ends.cumsum(-1) - ends.long() == 0


# From the next token's log-probabilities and the captions' own so far, to the next tokens and
# the caption that each continues (None: its own).
Choose = Callable[[Tensor, Tensor], tuple[Tensor, Tensor | None]]

STEPS_BETWEEN_WAITS = 4  # asking a GPU whether all have ended makes the CPU wait for it


def sample(
    model: Stepper, memory: Any, noise: Floats, *, last_is_greedy: bool = False
) -> Hypotheses:
    """``noise`` is uniform on [0, 1), (images, captions, max_words): one number for each word.

    A GPU takes all steps, and is not asked whether all captions have ended.
    """
    device = model.start(memory).image_rows.device
    quantiles = iter(torch.tensor(1 - noise, dtype=torch.float32, device=device).unbind(-1))

    def draw(step: Tensor, _so_far: Tensor) -> tuple[Tensor, None]:
        cumulative = step.softmax(-1).cumsum_(-1)  # on a CPU, exp takes 25 times as long at -inf
        drawn = torch.searchsorted(cumulative, next(quantiles)[..., None] * cumulative[..., -1:])
        if last_is_greedy:
            drawn[:, -1, 0] = step[:, -1].argmax(-1)
        return drawn[..., 0].clamp(max=step.shape[-1] - 1), None  # NaN would point past the end

    return _search(model, memory, noise.shape[1], noise.shape[2], draw, never_waits=True)


def beam(model: Stepper, memory: Any, width: int, max_words: int) -> Hypotheses:
    """The ``width`` best captions that the beam finds, best first, by total log-probability."""

    def keep_best(step: Tensor, so_far: Tensor) -> tuple[Tensor, Tensor]:
        # Only a caption's own best few tokens can be among the best few of all.
        best, tokens = step.topk(min(width, step.shape[-1]))
        totals = (so_far[..., None] + best).flatten(1)
        kept = totals.topk(min(width, totals.shape[-1])).indices
        return tokens.flatten(1).gather(1, kept), kept // best.shape[-1]

    return _search(model, memory, 1, max_words, keep_best)


@torch.no_grad()
def _search(
    model: Stepper,
    memory: Any,
    count: int,
    max_words: int,
    choose: Choose,
    never_waits: bool = False,
) -> Hypotheses:
    state = model.start(memory)
    image = state.image_rows[:, None]
    tokens = torch.full((len(image), count, 1), END, device=image.device)
    so_far = torch.zeros(len(image), count, device=image.device)
    ended = torch.zeros_like(so_far, dtype=torch.bool)
    for length in range(1, max_words + 1):
        step, state = model.step(state, tokens[..., -1])
        # A caption that has ended can only go on ending, at no cost.
        if ended.is_cpu:
            step.view(ended.numel(), -1).index_fill_(0, ended.flatten().nonzero()[:, 0], -torch.inf)
        else:
            step.masked_fill_(ended[..., None], -torch.inf)
        step[..., END].masked_fill_(ended, 0)
        chosen, parents = choose(step, so_far)
        if parents is None:
            so_far = so_far + step.gather(-1, chosen[..., None])[..., 0]
        else:
            state = state.select((image * tokens.shape[1] + parents).flatten())
            so_far = so_far[image, parents] + step[image, parents, chosen]
            tokens = tokens[image, parents]
        tokens = torch.cat([tokens, chosen[..., None]], dim=-1)
        ended = chosen == END
        may_wait = not never_waits and length % STEPS_BETWEEN_WAITS == 0
        if (ended.is_cpu or may_wait) and ended.all():
            break
    return Hypotheses(tokens[..., 1:], so_far)
