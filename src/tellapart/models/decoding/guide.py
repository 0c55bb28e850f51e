"""Guided search: each word also scores by how well a listener finds the picture from it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tellapart.models.decoding.search import Stepper


@dataclass(frozen=True)
class GuidedState:
    inner: Any
    said: Tensor  # (images x captions, tokens so far)

    @property
    def image_rows(self) -> Tensor:
        rows: Tensor = self.inner.image_rows
        return rows

    def select(self, rows: Tensor) -> "GuidedState":
        return GuidedState(self.inner.select(rows), self.said[rows])


@dataclass(frozen=True)
class Guided:
    """A word earns its bonus once, and pays a negative one each time.

    The sums are not normalised again: that would take back what a telling word has earned.
    """

    model: Stepper
    bonuses: Tensor  # (images, vocabulary)

    def start(self, memory: Any) -> GuidedState:
        inner = self.model.start(memory)
        return GuidedState(inner, inner.image_rows[:, None][:, :0])

    def step(self, state: GuidedState, tokens: Tensor) -> tuple[Tensor, GuidedState]:
        log_probs, inner = self.model.step(state.inner, tokens)
        said = torch.cat([state.said.unflatten(0, tokens.shape), tokens[..., None]], -1)
        bonuses = self.bonuses[:, None].expand_as(log_probs)
        bonuses = bonuses.scatter(-1, said, bonuses.gather(-1, said).clamp(max=0))
        return log_probs + bonuses, GuidedState(inner, said.flatten(0, 1))
