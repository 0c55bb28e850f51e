"""Sampling from a large model, where each row of a batch has its own start, chance and end."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from tellapart.core.errors import ModelError
from tellapart.text.vocabulary import END

NEARLY_STOPPED = 0.08  # the probability of a full stop

Barred = Sequence[Sequence[int]]  # the tokens that cannot come first, second and so on


class Writing(Protocol):
    """Texts that a model has read, and can go on with."""

    def logits(self) -> Tensor:
        """Of each row's next token, (rows, vocabulary)."""

    def keep(self, rows: Tensor) -> None: ...

    def add(self, tokens: Tensor) -> None: ...


class Draft(NamedTuple):
    row: int  # of the texts that the model has read
    opening: Sequence[int]  # the model has read these
    limit: int  # tokens, with the opening's
    seed: int
    min_p: float  # the least share of the best token's probability. 1 is greedy decoding
    is_enough: Callable[[Sequence[int]], bool]
    is_guarded: bool = False  # by the barred tokens


class Written(NamedTuple):
    tokens: list[int]
    endings: list[int]  # the lengths at which the model nearly stopped


@torch.no_grad()
def finished(
    writing: Writing, drafts: Sequence[Draft], barred: Barred, stops: Sequence[int]
) -> list[Written]:
    """Drafts share a row of the batch until they differ, and leave it when they end.

    A step waits for the device once. Unlike a search, it has to: only the text says whether a
    sentence is whole.
    """
    texts, logits = [Written([*draft.opening], []) for draft in drafts], writing.logits()
    going = {number: draft.row for number, draft in enumerate(drafts)}
    floors = logits.new_tensor([[draft.min_p] for draft in drafts]).log()
    quantiles = logits.new_tensor(1 - _noise(drafts))
    is_guarded = torch.tensor([[draft.is_guarded] for draft in drafts], device=logits.device)
    masks, ends = _masks(barred, logits), torch.tensor([END, *stops], device=logits.device)
    ending_at_once = logits.new_tensor([0 if draft.opening else -math.inf for draft in drafts])
    for step in count():
        numbers, rows = _on_device([*going.items()], logits).T
        scores = logits[rows]
        if not step:
            scores[:, END] += ending_at_once
        if step < len(masks):
            scores.masked_fill_(masks[step] & is_guarded[numbers], -torch.inf)
        scores = scores.log_softmax(-1)
        chosen = _drawn(scores, floors[numbers], quantiles[numbers, step, None])
        stopping = scores.index_select(-1, ends).exp().sum(-1)
        drawn = torch.stack([chosen.float(), stopping], 1).tolist()
        branches: dict[tuple[int, int], int] = {}
        for (number, row), (token, chance) in zip([*going.items()], drawn, strict=True):
            check_finite([chance])
            if _goes_on(drafts[number], texts[number], int(token), chance * (token not in stops)):
                going[number] = branches.setdefault((row, int(token)), len(branches))
            else:
                del going[number]
        if not going:
            break
        parents, tokens = _on_device([*branches], logits).T
        if [row for row, _ in branches] != list(range(len(logits))):
            writing.keep(parents)
        writing.add(tokens)
        logits = writing.logits()
    return texts


def _goes_on(draft: Draft, text: Written, token: int, stopping: float) -> bool:
    if token == END:
        return False
    if stopping >= NEARLY_STOPPED:
        text.endings.append(len(text.tokens))
    text.tokens.append(token)
    return len(text.tokens) < draft.limit and not draft.is_enough(text.tokens)


def _on_device(pairs: list[tuple[int, int]], like: Tensor) -> Tensor:
    """Apple's GPU may read what it does not wait for after that is freed."""
    return torch.tensor(pairs).to(like.device, non_blocking=not like.is_mps)


def check_finite(numbers: Sequence[float]) -> None:
    if not all(map(math.isfinite, numbers)):
        raise ModelError(
            "The model's logits are not finite, as when they overflow in float16. "
            "Use --precision float32."
        )


def _masks(barred: Barred, logits: Tensor) -> Tensor:
    masks = torch.zeros(len(barred), logits.shape[-1], dtype=torch.bool)
    for mask, tokens in zip(masks, barred, strict=True):
        mask[list(tokens)] = True
    return masks.to(logits.device)


def _noise(drafts: Sequence[Draft]) -> np.ndarray:
    """One number for each token after the opening, which no other draft changes."""
    steps = max(draft.limit for draft in drafts)
    own = (np.random.default_rng(d.seed).random(len(d.opening) + steps) for d in drafts)
    return np.stack([numbers[-steps:] for numbers in own])


def _drawn(scores: Tensor, floors: Tensor, quantiles: Tensor) -> Tensor:
    cumulative = _near_the_best(scores, floors).exp_().cumsum_(-1)
    drawn = torch.searchsorted(cumulative, quantiles * cumulative[:, -1:])
    return drawn[:, 0].clamp(max=scores.shape[-1] - 1)  # NaN would point past the end


def _near_the_best(scores: Tensor, floors: Tensor | float) -> Tensor:
    return scores.masked_fill(scores < scores.amax(-1, keepdim=True) + floors, -torch.inf)


@dataclass
class Guard:
    """For transformers' `generate`: bars tokens at the start, and refuses broken logits."""

    barred: Barred
    step: int = 0

    def __call__(self, _tokens: Tensor, scores: Tensor) -> Tensor:
        check_finite(scores.amax(-1).tolist())
        barred, self.step = self.barred[self.step : self.step + 1], self.step + 1
        return scores.masked_fill(_masks(barred, scores), -torch.inf) if barred else scores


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
