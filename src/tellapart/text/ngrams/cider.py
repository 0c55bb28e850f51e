"""CIDEr-D of (candidate, reference) pairs, as pycocoevalcap computes it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tellapart.text.ngrams.idf import IdfTable
from tellapart.text.ngrams.index import ORDERS, NgramCounts
from tellapart.text.ngrams.matching import Matches, shared_ngrams
from tellapart.text.ngrams.ragged import Floats, Ints

SIGMA = 6.0
SCALE = 10.0


@dataclass(frozen=True)
class Vectors:
    """Sentences as TF-IDF vectors, one for each order of n-gram."""

    counts: NgramCounts
    unit_weights: Floats  # an entry's idf over its vector's norm; times its count is its weight

    @classmethod
    def of(cls, counts: NgramCounts, idf: IdfTable) -> "Vectors":
        weights = idf.weights(counts.ngrams)
        squares = weights * counts.counts
        squares *= squares
        norms = np.sqrt(np.bincount(counts.cells, squares, len(counts) * ORDERS))
        del squares
        norms[norms == 0] = 1
        weights /= norms.take(counts.cells)
        return cls(counts, weights)


def length_penalty(candidate_lengths: Ints, reference_lengths: Ints) -> Floats:
    """exp(-d^2 / 2 sigma^2). pycocoevalcap takes d between the numbers of bigrams, not words."""
    difference = np.maximum(candidate_lengths, 1) - np.maximum(reference_lengths, 1)
    penalty: Floats = np.exp(difference * difference / (-2 * SIGMA**2))
    return penalty


def overlap_terms(candidates: Vectors, references: Vectors, own: Ints, other: Ints) -> Floats:
    """min(c, r) x r over both norms, for pairs of entries that hold the same n-gram."""
    in_reference = references.counts.counts.take(other)
    terms: Floats = candidates.unit_weights.take(own) * references.unit_weights.take(other)
    terms *= np.minimum(candidates.counts.counts.take(own), in_reference) * in_reference
    return terms


def cider_d(
    candidates: Vectors,
    references: Vectors,
    candidate_rows: Ints,
    reference_rows: Ints,
    matches: Iterable[Matches] | None = None,
) -> Floats:
    """g(c, r) of each pair, from 0 to 10 (Vedantam et al. 2015, eq. 4, for one reference).

    ``matches`` are the pairs' shared n-grams, if those were found already.
    """
    overlap = np.zeros(len(candidate_rows))
    for pairs, pair, own, other in matches or shared_ngrams(
        candidates.counts, references.counts, candidate_rows, reference_rows
    ):
        terms = overlap_terms(candidates, references, own, other)
        overlap[pairs] = np.bincount(pair, terms, len(pairs))
    penalty = length_penalty(
        candidates.counts.lengths[candidate_rows], references.counts.lengths[reference_rows]
    )
    return overlap * penalty * (SCALE / ORDERS)
