"""CIDEr-D of a few new candidates at a time against fixed references, as a reward needs it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tellapart.text.ngrams.cider import SCALE, Vectors, cider_d, length_penalty
from tellapart.text.ngrams.idf import IdfTable
from tellapart.text.ngrams.index import ORDERS, NgramCounts, NgramIndex, Sentence
from tellapart.text.ngrams.ragged import Floats, Ints, batches, sizes_of
from tellapart.text.ngrams.words import LONGEST, Words

_BATCH_WORDS = 1 << 13  # a batch has tables of its sentences by its different words


class CiderD:
    """Reads references once, then scores any candidates against any of them."""

    def __init__(self, references: Sequence[Sentence], idf: IdfTable) -> None:
        self.idf = idf
        self._sentences = references
        # The last reference is empty, and pads a table of references.
        self._references, new_words = Words.of([*references, ()], idf.common.words)
        self._known = idf.common.words | new_words
        self._norms = np.ones((len(references) + 1, ORDERS))
        short = np.flatnonzero(self._references.lengths <= LONGEST)
        for batch in batches(self._references.lengths[short] + 1, _BATCH_WORDS):
            words = self._references.select(short[batch])
            squares = idf.common.squared_weights(words) * words.repeats()
            self._norms[short[batch]] = _norms(words, squares).T

    @property
    def index(self) -> NgramIndex:
        return self._counted[0]

    @cached_property
    def references(self) -> Vectors:
        """As ``index`` counts them: for long sentences, and for each n-gram's own term."""
        return Vectors.of(self._counted[1], self.idf)

    @cached_property
    def _counted(self) -> tuple[NgramIndex, NgramCounts]:
        return self.idf.index.extended(self._sentences)

    def score_pairs(
        self, candidates: Sequence[Sentence], candidate_rows: ArrayLike, reference_rows: ArrayLike
    ) -> Floats:
        """g(candidates[candidate_rows[p]], references[reference_rows[p]]) for each pair p."""
        own, other = np.asarray(candidate_rows, np.int64), np.asarray(reference_rows, np.int64)
        if own.shape != other.shape:
            raise ValueError(f"The rows differ in shape: {own.shape} and {other.shape}.")
        if not own.size:
            return np.zeros(own.shape)
        for rows, sentences in ((own, candidates), (other, self._sentences)):
            if rows.min() < 0 or rows.max() >= len(sentences):
                raise IndexError(f"Rows must be from 0 to {len(sentences) - 1}.")
        return self._score_flat(candidates, own.ravel(), other.ravel()).reshape(own.shape)

    def _score_flat(self, candidates: Sequence[Sentence], own: Ints, other: Ints) -> Floats:
        lengths = sizes_of(candidates)
        if max(lengths.max(), self._references.lengths.take(other).max()) > LONGEST:
            vectors = Vectors.of(self.index.count(candidates), self.idf)
            return cider_d(vectors, self.references, own, other)
        table, cells = _by_candidate(own, other, len(candidates), padding=len(self._sentences))
        scores = np.empty(table.shape)
        for batch in batches(lengths + 1, _BATCH_WORDS):
            words, _ = Words.of(candidates[batch], self._known)
            scores[batch] = self._score_table(words, table[batch])
        return scores.take(cells)

    def _score_table(self, candidates: Words, table: Ints) -> Floats:
        """Each candidate against the references in its row of the table."""
        # Neighbours with the same references, such as an image's samples, read them only once.
        is_new = np.ones(len(table), np.bool_)
        is_new[1:] = (table[1:] != table[:-1]).any(axis=1)
        references = self._references.select(table[is_new].ravel())
        width = table.shape[1]

        squares, repeats = self.idf.common.squared_weights(candidates), candidates.repeats()
        # The end of a caption is a word of every reference, and weighs nothing.
        shared = candidates.counts_in(
            references, is_new.cumsum() - 1, width, squares.sum(axis=0) > 0
        )
        norms = _norms(candidates, squares * repeats)
        squares /= repeats  # an n-gram is found once for each time that the candidate has it
        to_cell = (candidates.sentences - np.arange(len(candidates.sentences))) * width
        overlaps = np.empty((ORDERS, table.size))
        for order, (finds, counts) in enumerate(shared):
            words = finds // width
            terms = squares[order].take(words)
            terms *= np.minimum(repeats[order].take(words), counts) * counts
            overlaps[order] = np.bincount(finds + to_cell.take(words), terms, table.size)

        overlaps /= self._norms.take(table.ravel(), axis=0).T
        cosines = (overlaps.reshape(ORDERS, *table.shape) / norms[:, :, None]).sum(axis=0)
        penalty = length_penalty(candidates.lengths[:, None], self._references.lengths.take(table))
        scores: Floats = cosines * penalty * (SCALE / ORDERS)
        return scores


def _norms(words: Words, squares: Floats) -> Floats:
    """(ORDERS, sentences) from each word's share of their squares; 1 in place of 0."""
    norms = np.sqrt([np.bincount(words.sentences, own, len(words.lengths)) for own in squares])
    return np.where(norms, norms, 1.0)


def _by_candidate(own: Ints, other: Ints, candidates: int, padding: int) -> tuple[Ints, Ints]:
    """A row of references for each candidate, and each pair's cell in that table."""
    sizes = np.bincount(own, minlength=candidates)
    is_used = np.arange(sizes.max()) < sizes[:, None]
    cells = np.empty_like(own)
    cells[own.argsort(kind="stable")] = is_used.ravel().nonzero()[0]
    table = np.full(is_used.size, padding)
    table[cells] = other
    return table.reshape(is_used.shape), cells
