"""Step-wise contrast: prefer the words that are likelier for an image than for its look-alikes."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tellapart.models.decoding.search import Stepper

PLAUSIBLE = 0.1  # a token competes only with this share of the best token's probability


def contrasted(log_probs: Tensor, strength: float) -> Tensor:
    """log p + s (log p - log mean p). ``log_probs`` is (images, group, ...), the target first."""
    own = log_probs[:, 0]
    mean = log_probs.logsumexp(1) - math.log(log_probs.shape[1])
    is_implausible = own < own.amax(-1, keepdim=True) + math.log(PLAUSIBLE)
    return (own + strength * (own - mean)).masked_fill(is_implausible, -torch.inf)


@dataclass(frozen=True)
class ContrastState:
    inner: Any
    group: int
    captions: int = 1  # an image

    @property
    def image_rows(self) -> Tensor:
        rows: Tensor = self.inner.image_rows
        return rows[: len(rows) // self.group]

    def select(self, rows: Tensor) -> "ContrastState":
        """Every image of a group continues the captions that its target does."""
        parents = rows.view(len(self.image_rows), -1) % self.captions
        firsts = self.inner.image_rows[:, None] * self.captions
        inner = self.inner.select((firsts + parents.repeat_interleave(self.group, 0)).flatten())
        return ContrastState(inner, self.group, parents.shape[1])


@dataclass(frozen=True)
class Contrast:
    """Its memory holds ``group`` images for each target: the target, then its look-alikes."""

    model: Stepper
    group: int
    strength: float

    def start(self, memory: Any) -> ContrastState:
        return ContrastState(self.model.start(memory), self.group)

    def step(self, state: ContrastState, tokens: Tensor) -> tuple[Tensor, ContrastState]:
        log_probs, inner = self.model.step(state.inner, tokens.repeat_interleave(self.group, 0))
        scores = contrasted(log_probs.unflatten(0, (-1, self.group)), self.strength)
        return scores, ContrastState(inner, self.group, tokens.shape[1])
