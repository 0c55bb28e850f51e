"""DCR's negative samples: captions of similar images, made less likely for the target image."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tellapart.config.schema import DcrConfig
from tellapart.ngrams.ragged import Floats, Ints
from tellapart.objectives.base import Batch, Corpus
from tellapart.text.vocabulary import FIRST_WORD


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
