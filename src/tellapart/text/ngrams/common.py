"""The idf of a sentence's n-grams, from a small table of only the common ones.

An n-gram of one document weighs as much as an unseen one, and three in four of COCO's are such.
"""

import numpy as np

from tellapart.text.ngrams.hash_table import HashTable
from tellapart.text.ngrams.index import ID_BITS, ID_MASK, ORDERS, NgramIndex
from tellapart.text.ngrams.ragged import Floats, Ints
from tellapart.text.ngrams.words import Words


class CommonNgrams:
    """A trie in a hash table. Longer n-grams are numbered from 0 up, and words from -1 down."""

    def __init__(self, index: NgramIndex, frequencies: Ints, weights: Floats) -> None:
        """``weights`` are by n-gram id, and end with that of an unseen n-gram."""
        self.words = {word: number for number, word in enumerate(index.words)}
        word_ids = np.fromiter(index.words.values(), np.int64, len(index.words))
        ids = np.concatenate([level.ids for level in index.levels])
        keys = np.concatenate([level.keys for level in index.levels])
        # In this order the most frequent keep their slots, and lie together in memory.
        kept = np.flatnonzero(frequencies[ids] > 1)
        kept = kept[frequencies[ids[kept]].argsort()]
        ids, keys = ids[kept], keys[kept]

        number = np.zeros(len(index), np.int64)
        number[word_ids], number[ids] = ~np.arange(len(word_ids)), np.arange(len(ids))
        self._table = HashTable(number[keys >> ID_BITS] << ID_BITS | ~number[keys & ID_MASK])
        self._word_squares = weights[np.append(word_ids, -1)] ** 2
        self._squares = weights[np.append(ids, -1)] ** 2

    def squared_weights(self, words: Words) -> Floats:
        """Of the n-gram that starts at each word, as (ORDERS, words); 0 where none fits."""
        squares: Floats = (words.following >= np.arange(ORDERS)[:, None]) * self._squares[-1]
        squares[0] = self._word_squares.take(words.numbers, mode="clip")
        starts, ngrams = np.arange(len(words.numbers)), ~words.numbers
        for order in range(1, ORDERS):
            goes_on = (ngrams != self._table.absent) & (words.following.take(starts) >= order)
            starts = starts[goes_on]
            ngrams = self._table.find(ngrams[goes_on] << ID_BITS | words.numbers[order:][starts])
            squares[order][starts] = self._squares.take(ngrams)
        return squares
