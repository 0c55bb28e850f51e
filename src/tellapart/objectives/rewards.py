"""What a reward is, and the CIDEr rewards of SCST and DCR."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from tellapart.ngrams import Sentence
from tellapart.ngrams.ragged import Floats, Ints, gather, owners_of
from tellapart.objectives.base import END_WORD, Corpus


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


class Reward(Protocol):
    def __call__(self, generated: Generated) -> Floats:
        """(captions, 1) for a sentence reward, (captions, max_words) for a word reward.

        So rewards of both kinds add by broadcasting.
        """


@dataclass(frozen=True)
class RewardSum:
    parts: Sequence[tuple[float, Reward]]

    def __call__(self, generated: Generated) -> Floats:
        """CS-GD eq. 1 and 6."""
        weighted = (weight * reward(generated) for weight, reward in self.parts)
        return sum(weighted, start=np.zeros((len(generated.sentences), 1)))


@dataclass(frozen=True)
class CiderReward:
    """DCR eq. 10 and 11: the weighted mean of g over own references, minus alpha_r x CIDErBtw.

    With weights of 1 and no neighbours it is SCST's reward.
    """

    corpus: Corpus
    caption_weights: Floats
    alpha_r: float = 0.0
    neighbours: Ints | None = None  # (images, k)

    def __call__(self, generated: Generated) -> Floats:
        rows, references, shares = reference_pairs(self.corpus, generated.images[:, None])
        factors = shares * self.caption_weights[references]
        if self.neighbours is not None:
            other_rows, others, shares = reference_pairs(
                self.corpus, self.neighbours[generated.images]
            )
            rows, references = np.append(rows, other_rows), np.append(references, others)
            factors = np.append(factors, -self.alpha_r * shares)
        scores = self.corpus.cider.score_pairs(generated.closed, rows, references)
        rewards = np.bincount(rows, factors * scores, len(generated.sentences))
        return np.asarray(rewards[:, None], np.float64)


def reference_pairs(corpus: Corpus, images: Ints) -> tuple[Ints, Ints, Floats]:
    """Pair caption c with all references of ``images[c]``: c, the reference, 1 / their number."""
    references, sizes = gather(corpus.offsets, images.ravel())
    counts = sizes.reshape(images.shape).sum(axis=1)
    rows = owners_of(counts)
    return rows, references, 1 / counts[rows]
