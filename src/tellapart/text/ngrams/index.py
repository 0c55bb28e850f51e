"""Numbers every n-gram of one to four words, and counts them in sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, repeat

import numpy as np

from tellapart.text.ngrams.ragged import (
    Ints,
    distinct,
    flattened,
    offsets_of,
    owners_of,
    run_starts,
    sizes_of,
)

Sentence = Sequence[str]
ORDERS = 4
ID_BITS = 32
ID_MASK = (1 << ID_BITS) - 1


@dataclass(frozen=True)
class NgramCounts:
    """A sparse matrix of sentences by n-grams. An *entry* is one n-gram of one sentence."""

    offsets: Ints  # sentence s has the entries offsets[s]:offsets[s + 1]
    cells: Ints  # an entry's sentence x ORDERS + its number of words - 1; ascending
    ngrams: Ints  # an entry's n-gram id
    counts: Ints  # how often the sentence has it
    lengths: Ints  # the words in each sentence
    id_limit: int  # above every id here and in the index

    def __len__(self) -> int:
        return len(self.lengths)

    def only(self, entries: Ints) -> "NgramCounts":
        """The same sentences, with just these entries, which are in ascending order."""
        cells, ngrams, counts = (p.take(entries) for p in (self.cells, self.ngrams, self.counts))
        offsets = entries.searchsorted(self.offsets)
        return NgramCounts(offsets, cells, ngrams, counts, self.lengths, self.id_limit)


@dataclass(frozen=True)
class Level:
    """The n-grams of one order. A key is the id of all but the last word, then that word's."""

    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ascending
    ids: Ints = field(default_factory=lambda: np.empty(0, np.int32))

    def find(self, keys: Ints) -> Ints:
        """The id of each key, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        places = self.keys.searchsorted(keys)
        is_known = self.keys.take(places, mode="clip") == keys
        return np.where(is_known, self.ids.take(places, mode="clip"), np.int64(-1))

    def merged(self, other: "Level") -> "Level":
        if not len(other.keys):
            return self
        if not len(self.keys):
            return other
        places = self.keys.searchsorted(other.keys)
        return Level(
            np.insert(self.keys, places, other.keys), np.insert(self.ids, places, other.ids)
        )


@dataclass(frozen=True)
class NgramIndex:
    """A trie in sorted arrays. It is exact (nothing is hashed) up to 2**31 different n-grams."""

    words: dict[str, int] = field(default_factory=dict)
    levels: tuple[Level, ...] = (Level(),) * (ORDERS - 1)

    def __len__(self) -> int:
        return len(self.words) + sum(len(level.keys) for level in self.levels)

    def count(self, sentences: Sequence[Sentence]) -> NgramCounts:
        """Count n-grams. Unknown ones get ids above the index's, which hold for this call only."""
        return self._count(sentences)[0]

    def extended(self, sentences: Sequence[Sentence]) -> tuple["NgramIndex", NgramCounts]:
        """An index that also knows these sentences, and their counts. Old ids stay as they are."""
        counts, new = self._count(sentences)
        levels = tuple(map(Level.merged, self.levels, new.levels))
        return NgramIndex(self.words | new.words, levels), counts

    def _count(self, sentences: Sequence[Sentence]) -> tuple[NgramCounts, "NgramIndex"]:
        lengths = sizes_of(sentences)
        words, new_words = number_words(flattened(sentences), self.words, len(self))
        next_id = len(self) + len(new_words)
        rows = owners_of(lengths)
        places = np.arange(len(words))
        words_left = offsets_of(lengths)[1:][rows] - places
        first_cells = rows * ORDERS

        word_limit = int(words.max(initial=0)) + 1
        ids = words
        found = [first_cells << ID_BITS | ids]
        new_levels = []
        for order, level in enumerate(self.levels, start=1):
            fits = words_left[places] > order
            places = places[fits]
            pairs, inverse = distinct(ids[fits] * word_limit + words[places + order])
            prefixes, last_words = np.divmod(pairs, word_limit)
            keys = prefixes << ID_BITS | last_words
            key_ids = level.find(keys)
            unknown = np.flatnonzero(key_ids < 0)
            key_ids[unknown] = np.arange(next_id, next_id + len(unknown))
            next_id += len(unknown)
            new_levels.append(Level(keys[unknown], key_ids[unknown].astype(np.int32)))
            ids = key_ids[inverse]
            found.append((first_cells[places] + order) << ID_BITS | ids)

        occurrences = np.concatenate(found)
        del found
        return _tally(occurrences, lengths, next_id), NgramIndex(new_words, tuple(new_levels))


def number_words(
    tokens: list[str], known: Mapping[str, int], next_id: int
) -> tuple[Ints, dict[str, int]]:
    """Each token's id, and the unknown words with the ids that they got."""
    if not known:
        return _number_new(tokens, next_id)
    ids = np.fromiter(map(known.get, tokens, repeat(-1)), np.int64, len(tokens))
    if not len(unknown := (ids < 0).nonzero()[0]):
        return ids, {}
    ids[unknown], new_words = _number_new([tokens[place] for place in unknown.tolist()], next_id)
    return ids, new_words


def _number_new(tokens: list[str], next_id: int) -> tuple[Ints, dict[str, int]]:
    """In alphabetical order, so that the order of sentences cannot move a sum's rounding."""
    seen: dict[str, int] = defaultdict(count().__next__)
    places = np.fromiter(map(seen.__getitem__, tokens), np.int64, len(tokens))
    words = dict(zip(sorted(seen), count(next_id)))
    return np.fromiter(map(words.__getitem__, seen), np.int64, len(seen)).take(places), words


def _tally(occurrences: Ints, lengths: Ints, id_limit: int) -> NgramCounts:
    occurrences.sort()
    is_first = run_starts(occurrences)
    repeats = np.flatnonzero(~is_first)
    entries = occurrences[is_first]
    counts = np.ones(len(entries), np.int32)
    np.add.at(counts, repeats - np.arange(1, len(repeats) + 1), np.int32(1))
    offsets = entries.searchsorted(np.arange(len(lengths) + 1) * ORDERS << ID_BITS)
    ngrams = entries.astype(np.int32)  # the cast keeps the low ID_BITS
    entries >>= ID_BITS
    return NgramCounts(offsets, entries.astype(np.int32), ngrams, counts, lengths, id_limit)
