"""Wrappers for sampling from a large model, with one caption in each row of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tellapart.decoding.search import Stepper
from tellapart.text.vocabulary import END


@dataclass(frozen=True)
class Steered:
    """Gives each caption its opening, and then keeps it away from the model's wildest words."""

    model: Stepper
    openings: Tensor  # (rows, tokens); END where the model chooses
    floors: Tensor  # (rows, 1, 1): the log of the least share of the best token's probability

    @classmethod
    def of(
        cls,
        model: Stepper,
        openings: Sequence[Sequence[int]],
        min_p: Sequence[float],
        device: torch.device,
    ) -> "Steered":
        """A ``min_p`` of 1 leaves the best token alone, which is greedy decoding."""
        width = max(map(len, openings))
        padded = [[*opening, *[END] * (width - len(opening))] for opening in openings]
        floors = torch.tensor(min_p, device=device).log()[:, None, None]
        return cls(model, torch.tensor(padded, dtype=torch.long, device=device), floors)

    def start(self, memory: Any) -> "SteeredState":
        return SteeredState(self.model.start(memory))

    def step(self, state: "SteeredState", tokens: Tensor) -> tuple[Tensor, "SteeredState"]:
        log_probs, inner = self.model.step(state.inner, tokens)
        floors = log_probs.amax(-1, keepdim=True) + self.floors
        log_probs.masked_fill_(log_probs < floors, -torch.inf)
        if state.position < self.openings.shape[1]:
            given = self.openings[:, state.position, None, None]
            only = torch.full_like(log_probs, -torch.inf).scatter_(-1, given, 0.0)
            log_probs = log_probs.where(given == END, only)
        return log_probs, SteeredState(inner, state.position + 1)


@dataclass(frozen=True)
class _Wrapping:
    inner: Any

    @property
    def image_rows(self) -> Tensor:
        rows: Tensor = self.inner.image_rows
        return rows


@dataclass(frozen=True)
class SteeredState(_Wrapping):
    position: int = 0


@dataclass(frozen=True)
class UnfinishedState(_Wrapping):
    rows: Tensor | None = None  # those that the inner state still holds


@dataclass(frozen=True)
class UnfinishedOnly:
    """Spares the captions that have ended a model that needs its memory only at the first step."""

    model: Stepper

    def start(self, memory: Any) -> UnfinishedState:
        return UnfinishedState(self.model.start(memory))

    def step(self, state: UnfinishedState, tokens: Tensor) -> tuple[Tensor, UnfinishedState]:
        inner, rows = state.inner, state.rows
        if rows is None:
            rows = state.image_rows
        elif 0 < len(kept := (tokens[rows, 0] != END).nonzero()[:, 0]) < len(rows):
            inner, rows = inner.select(kept), rows[kept]
        own, inner = self.model.step(inner, tokens[rows])
        log_probs = own.new_zeros(*tokens.shape, own.shape[-1])
        log_probs[rows] = own
        return log_probs, UnfinishedState(inner, rows)
