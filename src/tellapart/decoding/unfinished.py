"""Spares a large model the captions that have ended, while the longest of one image's goes on."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from tellapart.decoding.search import Stepper
from tellapart.text.vocabulary import END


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
    """For sampling from a single image."""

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
