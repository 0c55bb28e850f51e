"""Cross-entropy with DCR's caption weights, long-tail weights and negative samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tellapart.core.config.schema import DcrConfig
from tellapart.models.captioners.base import Captioner
from tellapart.models.listeners.base import padded_tokens
from tellapart.text.ngrams.ragged import Floats, Ints
from tellapart.text.vocabulary import FIRST_WORD
from tellapart.training.objectives.base import Batch
from tellapart.training.objectives.corpus import Corpus

NO_CAPTION = -1


def long_tail_weights(words: int, amplitude: float, start: float) -> Floats:
    """DCR eq. 13, by word: 1 up to rank F_b = ``start`` x ``words``, then rising to 1 + A."""
    ranks = np.arange(1, words + 1)
    first = int(start * words)
    weights = 1 + amplitude * np.maximum(ranks - first, 0) / max(words - first, 1)
    return np.concatenate([np.ones(FIRST_WORD), weights])


def floored_likelihood(log_probs: Tensor, floor: float) -> Tensor:
    """The negative term of DCR eq. 15, log p, which without a floor has no lower bound."""
    return log_probs.clamp(min=floor)


def unlikelihood(log_probs: Tensor) -> Tensor:
    """-log(1 - p), bounded below by 0."""
    return -torch.log(-torch.expm1(log_probs.clamp(max=-1e-5)))


@dataclass(frozen=True)
class NegativeSamples:
    corpus: Corpus
    neighbours: Ints  # (images, k)
    config: DcrConfig

    def draw(self, batch: Batch) -> tuple[list[list[int]], Floats]:
        """A few negatives an image, and the factor that makes them stand for all K x N."""
        drawn, shares = [], []
        for image, random in zip(batch.rows, batch.randoms, strict=True):
            own = self.corpus.captions[image]
            pool = [
                caption
                for other in self.neighbours[image]
                for caption in self.corpus.captions_of(other)
                if self.corpus.sentences[caption] not in own
            ]
            count = min(self.config.negatives_per_image, len(pool))
            drawn.append([pool[place] for place in random.permutation(len(pool))[:count]])
            shares.append(self.config.alpha_ns * len(pool) / max(count, 1))
        return drawn, np.array(shares)

    def penalties(self, images: Ints, words: Tensor, log_probs: Tensor) -> Tensor:
        """The loss of each negative token, (images, negatives, words)."""
        if self.config.negative_form == "floor":
            return floored_likelihood(log_probs, self.config.negative_floor)
        return unlikelihood(log_probs) * self._is_foreign(images, words)

    def _is_foreign(self, images: Ints, words: Tensor) -> Tensor:
        """True on words that none of the target's references has."""
        vocabulary = self.corpus.vocabulary
        foreign = torch.ones(len(images), len(vocabulary), dtype=torch.bool)
        foreign[:, :FIRST_WORD] = False
        for row, image in enumerate(images):
            own = [word for sentence in self.corpus.captions[image] for word in sentence]
            foreign[row, vocabulary.encode(own, len(own))] = False
        return foreign.to(words.device).gather(1, words.flatten(1)).view_as(words)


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
        return loss / batch.total(mask[own].sum())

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
