"""Min-p truncation, which keeps a small model's samples away from its wildest words."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tellapart.decoding.search import Stepper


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
