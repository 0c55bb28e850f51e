"""BLEU-1 to 4 (Papineni et al. 2002), with pycocoevalcap's smoothing and closest length."""

from typing import ClassVar

import numpy as np

from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Metric, minor
from tellapart.text.ngrams.index import ORDERS
from tellapart.text.ngrams.ragged import Floats, Ints

# pycocoevalcap adds these to the two sides of each ratio.
_NUMERATOR, _DENOMINATOR = 1e-15, 1e-9


class Bleu(Metric):
    columns: ClassVar = {
        f"bleu{n}": minor(f"BLEU-{n}", f"phrases of length {n} or less that a reference has too")
        for n in range(1, ORDERS + 1)
    }

    def statistics(self, candidates: Candidates) -> Floats:
        """Matched n-grams by order, all n-grams by order, and the closest reference's length."""
        ngrams = np.maximum(candidates.counts.lengths[:, None] - np.arange(ORDERS), 0)
        return np.column_stack([_clipped_matches(candidates), ngrams, _closest_length(candidates)])

    def aggregate(self, summed: Floats) -> Floats:
        matches, ngrams, reference_length = np.split(summed, [ORDERS, 2 * ORDERS], axis=-1)
        precisions = (matches + _NUMERATOR) / (ngrams + _DENOMINATOR)
        geometric_means = np.cumprod(precisions, axis=-1) ** (1 / np.arange(1, ORDERS + 1))
        ratio = (ngrams[..., :1] + _NUMERATOR) / (reference_length + _DENOMINATOR)
        brevity_penalty = np.exp(np.minimum(0, 1 - 1 / ratio))
        return np.asarray(PERCENT * brevity_penalty * geometric_means)


def _clipped_matches(candidates: Candidates) -> Floats:
    own = candidates.counts
    matches = np.bincount(own.cells, candidates.clipped_counts, len(own) * ORDERS)
    return matches.reshape(-1, ORDERS).astype(np.float64)


def _closest_length(candidates: Candidates) -> Ints:
    """Of two references that are equally close in length, the shorter."""
    references = candidates.references
    images, rows = references.own_pairs
    lengths = references.counts.lengths[rows]
    base = lengths.max() + 1
    preference = np.abs(lengths - candidates.counts.lengths[images]) * base + lengths
    closest: Ints = np.minimum.reduceat(preference, references.offsets[: len(references)]) % base
    return closest
