"""Sampling from a large model, where each row of a batch has its own start, chance and end."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from tellapart.text.vocabulary import END


class Writing(Protocol):
    """Texts that a model has read, and can go on with."""

    def logits(self) -> Tensor:
        """Of each row's next token, (rows, vocabulary)."""

    def keep(self, rows: Tensor) -> None: ...

    def add(self, tokens: Tensor) -> None: ...


class Draft(NamedTuple):
    opening: Sequence[int]  # the model has read these
    limit: int  # tokens, with the opening's
    seed: int
    min_p: float  # the least share of the best token's probability. 1 is greedy decoding
    is_enough: Callable[[Sequence[int]], bool]


@torch.no_grad()
def finished(writing: Writing, drafts: Sequence[Draft]) -> list[list[int]]:
    """Each draft's tokens. A row that ends leaves the batch, and a step waits for the device once.

    Unlike a search, it has to: only the text says whether a sentence is whole.
    """
    texts, rows = [list(draft.opening) for draft in drafts], list(range(len(drafts)))
    logits = writing.logits()
    logits[:, END] += logits.new_tensor([0 if text else -math.inf for text in texts])
    floors = logits.new_tensor([[draft.min_p] for draft in drafts]).log()
    quantiles = logits.new_tensor(1 - _noise(drafts))
    while True:
        chosen, going = _drawn(logits, floors, quantiles[:, :1]), []
        for place, (row, token) in enumerate(zip(rows, chosen.tolist(), strict=True)):
            if token != END:
                texts[row].append(token)
                if len(texts[row]) < drafts[row].limit and not drafts[row].is_enough(texts[row]):
                    going.append(place)
        if not going:
            return texts
        if len(going) < len(rows):
            # Apple's GPU may read what it does not wait for after that is freed.
            kept = torch.tensor(going).to(chosen.device, non_blocking=not chosen.is_mps)
            rows = [rows[place] for place in going]
            chosen, floors, quantiles = chosen[kept], floors[kept], quantiles[kept]
            writing.keep(kept)
        writing.add(chosen)
        logits, quantiles = writing.logits(), quantiles[:, 1:]


def _noise(drafts: Sequence[Draft]) -> np.ndarray:
    """One number for each token after the opening, which no other draft changes."""
    steps = max(draft.limit for draft in drafts)
    own = (np.random.default_rng(d.seed).random(len(d.opening) + steps) for d in drafts)
    return np.stack([numbers[-steps:] for numbers in own])


def _drawn(logits: Tensor, floors: Tensor, quantiles: Tensor) -> Tensor:
    cumulative = _near_the_best(logits.log_softmax(-1), floors).exp_().cumsum_(-1)
    drawn = torch.searchsorted(cumulative, quantiles * cumulative[:, -1:])
    return drawn[:, 0].clamp(max=logits.shape[-1] - 1)  # NaN would point past the end


def _near_the_best(scores: Tensor, floors: Tensor | float) -> Tensor:
    return scores.masked_fill(scores < scores.amax(-1, keepdim=True) + floors, -torch.inf)


@dataclass(frozen=True)
class PerRowSampler:
    """Makes transformers' greedy search sample, with a generator for each row and not for all.

    The best of probabilities over exponential noise is a sample, and is how torch draws one.
    """

    generators: Sequence[torch.Generator]
    min_p: float

    @classmethod
    def of(cls, seeds: Sequence[int], min_p: float, device: torch.device) -> "PerRowSampler":
        place = device if device.type == "cuda" else "cpu"
        return cls([torch.Generator(place).manual_seed(seed) for seed in seeds], min_p)

    def __call__(self, _tokens: Tensor, scores: Tensor) -> Tensor:
        noise = torch.empty(scores.shape, device=self.generators[0].device)
        for row, generator in zip(noise, self.generators, strict=True):
            row.exponential_(generator=generator)
        return _near_the_best(scores, math.log(self.min_p)) - noise.to(scores.device).log()
