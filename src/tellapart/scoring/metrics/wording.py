"""Counts of a system's words, and of their faults."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Column, Metric, minor
from tellapart.text.function_words import FUNCTION_WORDS, PARTICLES, TAKE_A_PARTICLE, UNFINISHED
from tellapart.text.ngrams import Sentence
from tellapart.text.ngrams.index import ORDERS
from tellapart.text.ngrams.ragged import Floats, flattened, owners_of, sizes_of


class Variety(Metric):
    """The numbers of different captions and of different words, after tokenizing."""

    columns: ClassVar = {
        "unique": Column("Unique", needs=(), meaning="the number of different captions"),
        "vocabulary": minor("Vocabulary", "the number of different words", needs=()),
    }
    is_count = True

    def statistics(self, candidates: Candidates) -> Floats:
        sentences = candidates.sentences
        word_shares = _shares(flattened(sentences))
        words = np.bincount(owners_of(sizes_of(sentences)), word_shares, len(sentences))
        return np.column_stack([_shares(list(map(tuple, sentences))), words])

    def aggregate(self, summed: Floats) -> Floats:
        return summed.round()


class Length(Metric):
    columns: ClassVar = {"length": minor("Length", "words in a caption, on average", 0, ())}

    def values(self, candidates: Candidates) -> ArrayLike:
        return sizes_of(candidates.sentences)


def _shares(items: Sequence[Hashable]) -> Floats:
    """1 / n for each of n equal items, so that the sum is the number of different ones."""
    return 1 / np.fromiter(map(Counter(items).__getitem__, items), np.float64, len(items))


class Repetition(Metric):
    """The share of captions that repeat themselves, as in "a cat on a bed with a cat"."""

    columns: ClassVar = {
        "repetition": minor("Repetition", "% of captions that repeat themselves", -1, ())
    }

    def values(self, candidates: Candidates) -> ArrayLike:
        return [PERCENT * repeats(sentence) for sentence in candidates.sentences]


def repeats(sentence: Sentence) -> bool:
    """Whether a word follows itself, or a pair of words with a content word in it comes twice."""
    seen = set()
    for pair in pairwise(sentence):
        if pair[0] == pair[1] or (pair in seen and not FUNCTION_WORDS.issuperset(pair)):
            return True
        seen.add(pair)
    return False


class Dangling(Metric):
    """The share of captions that break off, as in "a man sitting with a"."""

    columns: ClassVar = {
        "dangling": minor("Dangling", "% of captions that break off, as in “with a”", -1, ())
    }

    def values(self, candidates: Candidates) -> ArrayLike:
        return [PERCENT * dangles(sentence) for sentence in candidates.sentences]


def dangles(sentence: Sentence) -> bool:
    last = sentence[-1] if sentence else ""
    return last in UNFINISHED or (last in PARTICLES and TAKE_A_PARTICLE.isdisjoint(sentence))


class Unsupported(Metric):
    """The share of content words that none of the image's references has."""

    columns: ClassVar = {
        "unsupported": minor("Unsupported", "% of content words that no reference has", -1)
    }

    def statistics(self, candidates: Candidates) -> Floats:
        counts, known = candidates.counts, candidates.references.index.words
        is_function = np.fromiter(
            map(FUNCTION_WORDS.__contains__, flattened(candidates.sentences)), np.bool_
        )
        content = np.bincount(owners_of(counts.lengths), ~is_function, len(counts))
        is_supported = (candidates.clipped_counts > 0) & (counts.cells % ORDERS == 0)
        is_supported &= ~np.isin(counts.ngrams, [known[w] for w in FUNCTION_WORDS if w in known])
        supported = np.bincount(counts.cells // ORDERS, is_supported * counts.counts, len(counts))
        return np.column_stack([PERCENT * (content - supported), content])
