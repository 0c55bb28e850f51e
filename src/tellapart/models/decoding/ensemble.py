"""Several captioners with one vocabulary, decoded as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tellapart.models.captioners.base import Captioner, Memory, State


@dataclass(frozen=True)
class EnsembleState:
    members: list[State]

    @property
    def image_rows(self) -> Tensor:
        return self.members[0].image_rows

    def select(self, rows: Tensor) -> "EnsembleState":
        return EnsembleState([state.select(rows) for state in self.members])


@dataclass(frozen=True)
class Ensemble:
    """Each next word has the mean of the members' probabilities."""

    members: Sequence[Captioner]

    def start(self, memory: Sequence[Memory]) -> EnsembleState:
        pairs = zip(self.members, memory, strict=True)
        return EnsembleState([member.start(own) for member, own in pairs])

    def step(self, state: EnsembleState, tokens: Tensor) -> tuple[Tensor, EnsembleState]:
        pairs = zip(self.members, state.members, strict=True)
        log_probs, states = zip(*(member.step(own, tokens) for member, own in pairs), strict=True)
        if len(log_probs) == 1:
            return log_probs[0], EnsembleState(list(states))
        mean = torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))
        return mean, EnsembleState(list(states))
