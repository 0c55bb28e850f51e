"""CS-GD's word-level reward for rare phrases that the references share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from tellapart.ngrams.cider import SCALE, Vectors, length_penalty, overlap_terms
from tellapart.ngrams.index import ORDERS, NgramCounts, Sentence
from tellapart.ngrams.matching import shared_ngrams
from tellapart.ngrams.ragged import Floats
from tellapart.objectives.corpus import Corpus
from tellapart.objectives.rewards import Generated, Reward, reference_pairs

if TYPE_CHECKING:
    from tellapart.training.losses import Losses


@dataclass(frozen=True)
class ContentSensitive(Reward):
    corpus: Corpus
    phrase_threshold: float  # lambda
    word_threshold: float  # eta

    @classmethod
    def for_training(cls, training: "Losses") -> Self:
        csgd = training.config.csgd
        return cls(training.corpus, csgd.phrase_threshold, csgd.word_threshold)

    def __call__(self, generated: Generated) -> Floats:
        """CS-GD eq. 3: a rare word gets the CIDEr-D terms of each rare phrase that holds it."""
        sentences = generated.closed
        phrases = sorted({phrase for sentence in sentences for phrase in _phrases(sentence)})
        # Counted as sentences of their own, the phrases reveal their ids: each is its last entry.
        counts = self.corpus.cider.index.count([*sentences, *phrases])
        ids = counts.ngrams[counts.offsets[len(sentences) + 1 :] - 1]
        phrase_of = dict(zip(ids.tolist(), phrases, strict=True))
        weights = (self.corpus.cider.idf.weights(counts.ngrams) * counts.counts).tolist()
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
            rewards[row, : len(sentence)] = [earned.get(word, 0) for word in sentence]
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


def _phrases(sentence: Sentence) -> Iterator[tuple[str, ...]]:
    for order in range(1, ORDERS + 1):
        for start in range(len(sentence) - order + 1):
            yield tuple(sentence[start : start + order])
