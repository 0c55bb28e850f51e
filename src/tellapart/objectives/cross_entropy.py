"""Cross-entropy with DCR's caption weights, long-tail weights and negative samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tellapart.captioners.base import Captioner
from tellapart.compute import processes
from tellapart.listeners.base import padded_tokens
from tellapart.ngrams.ragged import Floats
from tellapart.objectives.base import Batch, Corpus
from tellapart.objectives.negatives import NegativeSamples
from tellapart.text.vocabulary import FIRST_WORD

NO_CAPTION = -1


def long_tail_weights(words: int, amplitude: float, start: float) -> Floats:
    """DCR eq. 13, by word: 1 up to rank F_b = ``start`` x ``words``, then rising to 1 + A."""
    ranks = np.arange(1, words + 1)
    first = int(start * words)
    weights = 1 + amplitude * np.maximum(ranks - first, 0) / max(words - first, 1)
    return np.concatenate([np.ones(FIRST_WORD), weights])


@dataclass(frozen=True)
class CrossEntropy:
    """DCR eq. 9, 14 and 15, divided by the number of positive tokens."""

    corpus: Corpus
    captions_per_image: int
    caption_weights: Floats
    token_weights: Floats
    negatives: NegativeSamples | None = None

    def __call__(self, model: Captioner, batch: Batch) -> Tensor:
        positives = _grid(list(map(self._draw, batch.rows, batch.randoms)))
        negatives, shares = self.negatives.draw(batch) if self.negatives else ([], np.zeros(0))
        captions = np.hstack([positives, _grid(negatives)]) if negatives else positives

        # Positives and negatives share one pass, so that each image is encoded once.
        device = batch.images.pooled.device
        tokens, mask = _padded(captions, self.corpus.tokens, device)
        words, _ = _padded(captions, self.corpus.words_of_tokens, device)
        log_probs = model.train().log_probs(model.encode(batch.images), tokens, mask)
        weights = mask * _like(self.caption_weights[captions], log_probs)[..., None]

        own, other = np.s_[:, : positives.shape[1]], np.s_[:, positives.shape[1] :]
        word_weights = _like(self.token_weights, log_probs)[words[own]]
        loss: Tensor = -(weights[own] * word_weights * log_probs[own]).sum()
        if self.negatives:
            penalties = self.negatives.penalties(batch.rows, words[other], log_probs[other])
            # Where only some positives were drawn, the negatives count for that much less.
            drawn = (positives != NO_CAPTION).sum(1) / np.diff(self.corpus.offsets)[batch.rows]
            shares = shares * drawn
            loss = loss + ((weights[other] * penalties).sum((1, 2)) * _like(shares, loss)).sum()
        return loss / processes.summed(mask[own].sum())

    def _draw(self, image: int, random: np.random.Generator) -> Sequence[int]:
        captions = self.corpus.captions_of(image)
        if len(captions) <= self.captions_per_image:
            return captions
        return list(random.choice(captions, self.captions_per_image, replace=False))


def _grid(captions: Sequence[Sequence[int]]) -> np.ndarray:
    grid = np.full((len(captions), max(map(len, captions))), NO_CAPTION)
    for row, own in zip(grid, captions, strict=True):
        row[: len(own)] = own
    return grid


def _padded(
    captions: np.ndarray, spell: Callable[[int], list[int]], device: torch.device
) -> tuple[Tensor, Tensor]:
    rows = [[] if caption == NO_CAPTION else spell(caption) for caption in captions.flat]
    tokens, mask = padded_tokens(rows, device)
    return tokens.unflatten(0, captions.shape), mask.unflatten(0, captions.shape)


def _like(values: Floats, other: Tensor) -> Tensor:
    return torch.as_tensor(values, dtype=other.dtype, device=other.device)
