"""What a reward is, and the CIDEr rewards of SCST and DCR."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tellapart.core.errors import ModelError
from tellapart.core.registry import REWARDS, Registered
from tellapart.text.ngrams import Sentence
from tellapart.text.ngrams.ragged import Floats, Ints, gather, owners_of
from tellapart.training.objectives.context import Context
from tellapart.training.objectives.corpus import END_WORD, Corpus


@dataclass(frozen=True)
class Generated:
    """Captions to be rewarded, in one flat list."""

    images: Ints  # each caption's image, as its position in the corpus
    sentences: Sequence[Sentence]
    max_words: int

    @cached_property
    def closed(self) -> list[Sentence]:
        """With the end word, which a caption cut at the length limit does not get."""
        return [[*sentence, END_WORD][: self.max_words] for sentence in self.sentences]


class Reward(Registered, ABC):
    registry = REWARDS

    @classmethod
    def for_training(cls, context: Context) -> Self:
        """By default, built from the options in its section of the recipe."""
        return cls(**context.config.rewards[cls.name].options)

    @abstractmethod
    def __call__(self, generated: Generated) -> ArrayLike:
        """One number for each caption; or (captions, max_words), one for each word."""


@dataclass(frozen=True)
class RewardSum:
    parts: Sequence[tuple[float, Reward]]

    def __call__(self, generated: Generated) -> Floats:
        """CS-GD eq. 1 and 6. A caption's reward is one column, so both kinds add."""
        count = len(generated.sentences)
        total = np.zeros((count, 1))
        for weight, reward in self.parts:
            values = np.asarray(reward(generated), np.float64)
            is_fit = values.shape in ((count,), (count, 1), (count, generated.max_words))
            if not (is_fit and np.isfinite(values).all()):
                raise ModelError(
                    f"{type(reward).__name__} must give a finite number for each of {count} "
                    f"captions, or for each word, and gave {values!r:.60} of shape {values.shape}."
                )
            total = total + weight * values.reshape(count, -1)
        return total


@dataclass(frozen=True)
class CiderReward(Reward):
    """DCR eq. 10 and 11: the weighted mean of g over own references, minus alpha_r x CIDErBtw.

    With weights of 1 and no neighbours it is SCST's reward.
    """

    corpus: Corpus
    caption_weights: Floats
    alpha_r: float = 0.0
    neighbours: Ints | None = None  # (images, k)

    @classmethod
    def for_training(cls, context: Context) -> Self:
        alpha_r = context.config.dcr.alpha_r
        neighbours = context.neighbours if alpha_r else None
        return cls(context.corpus, context.caption_weights, alpha_r, neighbours)

    def __call__(self, generated: Generated) -> Floats:
        rows, references, shares = reference_pairs(self.corpus, generated.images[:, None])
        factors = shares * self.caption_weights[references]
        if self.neighbours is not None:
            other_rows, others, shares = reference_pairs(
                self.corpus, self.neighbours[generated.images]
            )
            rows, references = np.append(rows, other_rows), np.append(references, others)
            factors = np.append(factors, -self.alpha_r * shares)
        sentences = generated.sentences if self.corpus.given_idf else generated.closed
        scores = self.corpus.cider.score_pairs(sentences, rows, references)
        rewards = np.bincount(rows, factors * scores, len(generated.sentences))
        return np.asarray(rewards[:, None], np.float64)


def reference_pairs(corpus: Corpus, images: Ints) -> tuple[Ints, Ints, Floats]:
    """Pair caption c with all references of ``images[c]``: c, the reference, 1 / their number."""
    references, sizes = gather(corpus.offsets, images.ravel())
    counts = sizes.reshape(images.shape).sum(axis=1)
    rows = owners_of(counts)
    return rows, references, 1 / counts[rows]
