"""CS-GD's rewards: for rare phrases that the references share, and for a listener's choice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from tellapart.models import distributed
from tellapart.models.listeners.base import Listener
from tellapart.models.listeners.similarity import feature_closeness
from tellapart.similar import nearest
from tellapart.text.ngrams.cider import SCALE, Vectors, length_penalty, overlap_terms
from tellapart.text.ngrams.index import ORDERS, NgramCounts, Sentence
from tellapart.text.ngrams.matching import shared_ngrams
from tellapart.text.ngrams.ragged import Floats, Ints
from tellapart.training.objectives.context import Context
from tellapart.training.objectives.corpus import Corpus
from tellapart.training.objectives.rewards import Generated, Reward, reference_pairs

Credit = Literal["word", "to_go", "caption"]


@dataclass(frozen=True)
class ContentSensitive(Reward):
    corpus: Corpus
    phrase_threshold: float  # lambda
    word_threshold: float  # eta
    repeats: bool = True  # whether saying a word again makes it rarer, and earns again
    credit: Credit = "word"

    @classmethod
    def for_training(cls, context: Context) -> Self:
        csgd = context.config.csgd
        thresholds = csgd.phrase_threshold, csgd.word_threshold
        return cls(context.corpus, *thresholds, csgd.repeats, csgd.credit)

    def __call__(self, generated: Generated) -> Floats:
        return credited(self._word_rewards(generated), self.credit)

    def _word_rewards(self, generated: Generated) -> Floats:
        """CS-GD eq. 3: a rare word gets the CIDEr-D terms of each rare phrase that holds it."""
        sentences = generated.closed
        phrases = sorted({phrase for sentence in sentences for phrase in _phrases(sentence)})
        # Counted as sentences of their own, the phrases reveal their ids: each is its last entry.
        counts = self.corpus.cider.index.count([*sentences, *phrases])
        ids = counts.ngrams[counts.offsets[len(sentences) + 1 :] - 1]
        phrase_of = dict(zip(ids.tolist(), phrases, strict=True))
        idf = self.corpus.cider.idf.weights(counts.ngrams)
        weights = (idf * counts.counts if self.repeats else idf).tolist()
        terms = self._cider_terms(generated, counts).tolist()

        rewards = np.zeros((len(sentences), generated.max_words))
        for row, sentence in enumerate(sentences):
            earned: dict[str, float] = {}
            for entry in range(counts.offsets[row], counts.offsets[row + 1]):
                phrase = phrase_of[counts.ngrams[entry]]
                if len(phrase) == 1 and weights[entry] > self.word_threshold:
                    earned[phrase[0]] = 0  # single words come first
                if terms[entry] and weights[entry] >= self.phrase_threshold:
                    for word in earned.keys() & phrase:
                        earned[word] += terms[entry]
            take = earned.get if self.repeats else earned.pop
            rewards[row, : len(sentence)] = [take(word, 0) for word in sentence]
        return rewards

    def _cider_terms(self, generated: Generated, counts: NgramCounts) -> Floats:
        """Each entry's term of CIDEr-D, averaged over references but not over orders."""
        candidates = Vectors.of(counts, self.corpus.cider.idf)
        references = self.corpus.cider.references
        rows, others, shares = reference_pairs(self.corpus, generated.images[:, None])
        shares *= SCALE * length_penalty(counts.lengths[rows], references.counts.lengths[others])
        terms = np.zeros(len(counts.ngrams))
        for pairs, pair, own, other in shared_ngrams(counts, references.counts, rows, others):
            values = overlap_terms(candidates, references, own, other) * shares[pairs][pair]
            np.add.at(terms, own, values)
        return terms


def credited(rewards: Floats, credit: Credit) -> Floats:
    """What each word answers for: its own reward (eq. 8), also those after it, or the caption's.

    Only the last gives the gradient of eq. 7, the expected sum, since a word's reward also
    depends on the words that follow it.
    """
    if credit == "word":
        return rewards
    to_go: Floats = rewards[:, ::-1].cumsum(axis=1)[:, ::-1]
    return to_go if credit == "to_go" else to_go[:, :1]


def _phrases(sentence: Sentence) -> Iterator[tuple[str, ...]]:
    for order in range(1, ORDERS + 1):
        for start in range(len(sentence) - order + 1):
            yield tuple(sentence[start : start + order])


def hardest_image_reward(own: Tensor, hardest: Tensor, margin: float) -> Tensor:
    """R_H, CS-GD eq. 4, from s(I, c) and s(I_g, c)."""
    return -(margin + hardest - own).clamp(min=0)


def hardest_in_batch_reward(scores: Tensor, same_image: Tensor, margin: float) -> Tensor:
    """R_B, CS-GD eq. 5. ``scores[i, j]`` is s(the image of caption i, caption j)."""
    others = scores.masked_fill(same_image, -torch.inf)
    other_caption = hardest_image_reward(scores.diagonal(), others.amax(1), margin)
    other_image = hardest_image_reward(scores.diagonal(), others.amax(0), margin)
    return other_caption + other_image


@dataclass(frozen=True)
class GlobalDiscriminative(Reward):
    listener: Listener
    image_vectors: Tensor  # of every training image
    hardest_images: Ints  # I_g of every training image
    r_h: float
    r_b: float
    margin: float

    @classmethod
    def for_training(cls, context: Context) -> Self:
        listener, features = context.listener(), context.features
        ids, csgd = list(features.keys), context.config.csgd
        closest = nearest(ids, feature_closeness(features), 1, "distance", distributed.shard)
        hardest = closest.rows(ids)[:, 0]
        images = listener.embed_images(features)
        return cls(listener, images, hardest, csgd.r_h, csgd.r_b, csgd.margin)

    @torch.no_grad()
    def __call__(self, generated: Generated) -> Floats:
        """CS-GD eq. 6, with a weight on each part."""
        # R_B looks through the whole batch, so it needs the other processes' captions too.
        pairs = zip(generated.images.tolist(), generated.sentences, strict=True)
        batch = distributed.all_gather([(distributed.rank(), *pair) for pair in pairs])
        ranks, rows, sentences = zip(*batch, strict=True)
        device = self.image_vectors.device
        with torch.autocast(device.type, enabled=False):
            captions = self.listener.sentence_vectors(sentences)
            images = torch.tensor(rows, device=device)
            scores = self.image_vectors[images] @ captions.T
        hardest = (self.image_vectors[self.hardest_images[list(rows)]] * captions).sum(-1)
        reward = self.r_h * hardest_image_reward(scores.diagonal(), hardest, self.margin)
        reward += self.r_b * hardest_in_batch_reward(scores, images[:, None] == images, self.margin)
        return np.asarray(reward[:, None].cpu(), np.float64)[np.equal(ranks, distributed.rank())]
