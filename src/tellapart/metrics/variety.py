"""How varied and how long a system's captions are."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np

from tellapart.metrics.base import Metric, for_mean
from tellapart.metrics.corpus import Candidates
from tellapart.ngrams.ragged import Floats, owners_of, sizes_of


class Variety(Metric):
    """The numbers of different captions and of different words, after tokenizing."""

    keys = ("unique", "vocabulary")
    is_count = True

    def statistics(self, candidates: Candidates) -> Floats:
        sentences = candidates.sentences
        word_shares = _shares(list(chain.from_iterable(sentences)))
        words = np.bincount(owners_of(sizes_of(sentences)), word_shares, len(sentences))
        return np.column_stack([_shares(list(map(tuple, sentences))), words])

    def aggregate(self, summed: Floats) -> Floats:
        return summed.round()


class Length(Metric):
    keys = ("length",)

    def statistics(self, candidates: Candidates) -> Floats:
        return for_mean(sizes_of(candidates.sentences))


def _shares(items: Sequence[Hashable]) -> Floats:
    """1 / n for each of n equal items, so that the sum is the number of different ones."""
    return 1 / np.fromiter(map(Counter(items).__getitem__, items), np.float64, len(items))
