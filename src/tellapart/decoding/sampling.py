"""Wrappers for sampling from a large model: away from its wildest words, and at less cost."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tellapart.decoding.search import Stepper
from tellapart.text.vocabulary import END


@dataclass(frozen=True)
class MinP:
    """Drops the tokens below a share of the best one's probability."""

    model: Stepper
    share: float

    def start(self, memory: Any) -> Any:
        return self.model.start(memory)

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        log_probs, state = self.model.step(state, tokens)
        floors = log_probs.amax(-1, keepdim=True) + math.log(self.share)
        return log_probs.masked_fill_(log_probs < floors, -torch.inf), state


@dataclass(frozen=True)
class UnfinishedState:
    inner: Any
    captions: Tensor | None = None  # those that the inner state still holds

    @property
    def image_rows(self) -> Tensor:
        rows: Tensor = self.inner.image_rows
        return rows


@dataclass(frozen=True)
class UnfinishedOnly:
    """Spares the model the captions that have ended. For sampling from a single image."""

    model: Stepper

    def start(self, memory: Any) -> UnfinishedState:
        return UnfinishedState(self.model.start(memory))

    def step(self, state: UnfinishedState, tokens: Tensor) -> tuple[Tensor, UnfinishedState]:
        inner, captions = state.inner, state.captions
        if captions is None:
            captions = (tokens[0] == END).nonzero()[:, 0]  # every caption starts from END
        elif 0 < len(kept := (tokens[0, captions] != END).nonzero()[:, 0]) < len(captions):
            inner, captions = inner.select(kept), captions[kept]
        own, inner = self.model.step(inner, tokens[:, captions])
        log_probs = own.new_zeros(*tokens.shape, own.shape[-1])
        log_probs[:, captions] = own
        return log_probs, UnfinishedState(inner, captions)
