"""Sentences as one array of word numbers, and the n-grams they share, counted with bit masks.

A word's *mask* in a sentence has a bit for each place where the sentence has that word. Shifted by
one place and combined with the next word's, it is the mask of their bigram, and so on. No n-gram
needs a number for this, which makes it the quickest way to compare a few hundred short sentences.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tellapart.text.ngrams.index import ORDERS, Sentence, number_words
from tellapart.text.ngrams.ragged import Ints, flattened, gather, offsets_of, owners_of, sizes_of

LONGEST = 64  # words in a sentence that has masks


@dataclass(frozen=True)
class Words:
    numbers: Ints  # of all sentences' words, one sentence after another
    lengths: Ints
    limit: int  # above every number

    @classmethod
    def of(
        cls, sentences: Sequence[Sentence], known: Mapping[str, int]
    ) -> tuple["Words", dict[str, int]]:
        """Also the unknown words, which get the next numbers."""
        numbers, new = number_words(flattened(sentences), known, len(known))
        return cls(numbers, sizes_of(sentences), len(known) + len(new)), new

    def select(self, rows: Ints) -> "Words":
        places, lengths = gather(self._offsets, rows)
        return Words(self.numbers.take(places), lengths, self.limit)

    @cached_property
    def _offsets(self) -> Ints:
        return offsets_of(self.lengths)

    @cached_property
    def sentences(self) -> Ints:
        """The sentence of each word."""
        return owners_of(self.lengths)

    @cached_property
    def following(self) -> Ints:
        """How many words follow each in its sentence."""
        return self._offsets[1:].take(self.sentences) - np.arange(1, len(self.numbers) + 1)

    def repeats(self) -> Ints:
        """How often its sentence has the n-gram that starts at each word, as (ORDERS, words)."""
        cells = self._cells(self.sentences, self.numbers)
        # A sentence's equal words share the mask of one of them. No other cell is ever read.
        one_of = np.empty(len(self.lengths) * self._width, np.int32)
        one_of[cells] = np.arange(len(cells), dtype=np.int32)
        cells = one_of.take(cells).astype(np.intp)
        ngrams = masks = _masks(cells, self.following, len(cells)).take(cells)
        counts = np.ones((ORDERS, len(masks)), np.int16)
        counts[0] = np.bitwise_count(masks)
        for order in range(1, ORDERS):
            ngrams = ngrams[:-1] >> 1 & masks[order:]
            counts[order, :-order] = np.bitwise_count(ngrams)
        return np.maximum(counts, 1)

    def counts_in(
        self, others: "Words", groups: Ints, size: int, starts: NDArray[np.bool_]
    ) -> Iterator[tuple[Ints, Ints]]:
        """Look for sentence s in the ``size`` others from ``groups[s] x size`` on, order by order.

        Gives each find as its first word x ``size`` + which other has it, and how often that does.
        A find begins at one of the ``starts``, and may run over the end of its sentence.
        """
        masks = self._masks_in(others, groups, size)
        finds = ((masks != 0) & starts.repeat(size)).nonzero()[0]
        ngrams = masks.take(finds)
        for order in range(ORDERS):
            if order:
                ngrams = ngrams >> 1 & masks.take(finds + order * size, mode="clip")
                kept = (ngrams != 0).nonzero()[0]
                finds, ngrams = finds.take(kept), ngrams.take(kept)
            yield finds, np.bitwise_count(ngrams).astype(np.int16)

    def _masks_in(self, others: "Words", groups: Ints, size: int) -> Ints:
        """Each word's masks in the ``size`` others of its group, one word after another."""
        # A group's equal words share one row of masks. Row 0 stands for none.
        cells = self._cells(groups.take(self.sentences), self.numbers)
        row_of = np.zeros(len(others.lengths) // size * self._width, np.int32)
        row_of[cells] = np.arange(1, len(cells) + 1, dtype=np.int32)
        rows = row_of.take(self._cells(others.sentences // size, others.numbers))
        said = (rows != 0).nonzero()[0]
        columns = (np.arange(len(others.lengths)) % size).take(others.sentences.take(said))
        their_cells = rows.take(said) * size + columns
        table = _masks(their_cells, others.following.take(said), (len(cells) + 1) * size)
        return table.reshape(-1, size).take(row_of.take(cells), axis=0).ravel()

    def _cells(self, rows: Ints, numbers: Ints) -> Ints:
        """Places in a table that has a column for each of our words, and column 0 for all other."""
        return rows * self._width + self._columns[0].take(numbers)

    @property
    def _width(self) -> int:
        return self._columns[1]

    @cached_property
    def _columns(self) -> tuple[Ints, int]:
        is_ours = np.zeros(self.limit, np.bool_)
        is_ours[self.numbers] = True
        ours = is_ours.nonzero()[0]
        columns = np.zeros(self.limit, np.int32)
        columns[ours] = np.arange(1, len(ours) + 1)
        return columns, len(ours) + 1


def _masks(cells: Ints, bits: Ints, size: int) -> Ints:
    """A table with each of these bits set in its cell."""
    mask_type = np.min_scalar_type(1 << int(bits.max(initial=0)))
    table = np.zeros(size, mask_type)
    np.add.at(table, cells, 1 << bits.astype(mask_type))
    return table
