"""Exact similar sets by CIDEr similarity (DCR eq. 3), without scoring every pair of images.

Without its clipping and its length penalty, eq. 3 is a dot product of one vector an image, and
can only be higher. So an image whose dot product is below the k-th best exact similarity found
so far cannot enter the set, and only about a dozen others need their exact similarity.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tellapart.core import progress
from tellapart.similar.ranking import best_in_rows, check_size, id_ranks, named_sets, reached_by
from tellapart.similar.sets import SimilarSets
from tellapart.text.ngrams import IdfTable, Sentence
from tellapart.text.ngrams.cider import SCALE, Vectors, cider_d
from tellapart.text.ngrams.index import ORDERS, NgramIndex
from tellapart.text.ngrams.ragged import (
    Floats,
    Ints,
    batches,
    gather,
    offsets_of,
    owners_of,
    sizes_of,
)

Bounds = NDArray[np.float32]

_BATCH_BOUNDS = 1 << 23
_BATCH_TERMS = 1 << 21  # keeps the sparse sums in the cache
_BATCH_PAIRS = 1 << 20
_DENSE_SHARE = 0.1  # an n-gram in more images than this is cheaper in a dense product
_LEAST_DENSE = 100  # images; keeps the dense part narrow in small sets of long captions
_FIRST_ROUND = 2  # times k images are scored to find a threshold for the rest
_SLACK = 1 - 1e-3  # far more than float32 can lose in a bound
_TIE_DECIMALS = 12  # sums that differ only in their order are equal


def by_cider(
    ids: Sequence[str],
    captions: Sequence[Sequence[Sentence]],
    k: int,
    counted: tuple[Vectors, IdfTable] | None = None,
) -> SimilarSets:
    """Each image's ``k`` most similar images, under the idf of these captions.

    ``counted`` are the captions' vectors and that idf, if the caller has them already.
    """
    check_size(ids, k)
    offsets = offsets_of(sizes_of(captions))
    if counted is None:
        index, counts = NgramIndex().extended(list(chain.from_iterable(captions)))
        idf = IdfTable.from_counts(index, counts, offsets)
        counted = Vectors.of(counts, idf), idf
    vectors, idf = counted
    ranks = id_ranks(ids)
    upper_bounds = _UpperBounds(vectors, offsets, idf, _can_be_chosen(captions, ranks, k))
    search = _Search(vectors, offsets, ranks, k)

    best = []
    step = max(1, _BATCH_BOUNDS // len(ids))
    with progress.task("Finding similar images", len(ids)) as advance:
        for start in range(0, len(ids), step):
            best.append(search.best(start, upper_bounds[start : start + step]))
            advance(len(best[-1]))
    return named_sets(ids, np.concatenate(best), "cider")


def cider_similarity(vectors: Vectors, offsets: Ints, images: Ints, others: Ints) -> Floats:
    """DCR eq. 3 for each pair of images: the mean of g over all pairs of their captions."""
    sizes = np.diff(offsets)
    pairs = sizes[images] * sizes[others]
    totals = np.zeros(len(images))
    for batch in batches(pairs, _BATCH_PAIRS):
        own, own_sizes = gather(offsets, images[batch])
        other, other_sizes = gather(offsets, np.repeat(others[batch], own_sizes))
        scores = cider_d(vectors, vectors, np.repeat(own, other_sizes), other)
        totals[batch] = np.bincount(owners_of(pairs[batch]), scores, len(own_sizes))
    totals /= np.maximum(pairs, 1)
    return totals


def _can_be_chosen(
    captions: Sequence[Sequence[Sentence]], ranks: Ints, k: int
) -> NDArray[np.bool_]:
    """Images with the same captions always tie, so only the first k + 1 of them can win."""
    seen: Counter[tuple[tuple[str, ...], ...]] = Counter()
    can_win = np.zeros(len(captions), np.bool_)
    for image in np.argsort(ranks).tolist():
        key = tuple(map(tuple, captions[image]))
        seen[key] += 1
        can_win[image] = seen[key] <= k + 1
    return can_win


class _UpperBounds:
    """Rows of the images x images matrix of bounds, made on demand."""

    def __init__(
        self, vectors: Vectors, offsets: Ints, idf: IdfTable, can_win: NDArray[np.bool_]
    ) -> None:
        from scipy import sparse

        counts, sizes = vectors.counts, np.diff(offsets)
        weights = (vectors.unit_weights * counts.counts).astype(np.float32)
        matrix = sparse.csr_array(
            (weights, counts.ngrams.copy(), counts.offsets[offsets].astype(np.int32)),
            shape=(len(sizes), counts.id_limit),
        )
        matrix.sum_duplicates()
        scale = np.sqrt(SCALE / ORDERS) / np.maximum(sizes, 1)
        matrix.data *= np.repeat(scale.astype(np.float32), np.diff(matrix.indptr))

        is_shared = idf.frequencies > 1
        is_common = idf.frequencies > max(_DENSE_SHARE * len(sizes), _LEAST_DENSE)
        self._common = matrix[:, np.flatnonzero(is_common)].toarray()
        self._rare = matrix[:, np.flatnonzero(is_shared & ~is_common)]
        self._images_of_rare = self._rare.T.tocsr()
        postings = np.diff(self._images_of_rare.indptr)
        self._costs = len(sizes) + self._rare.astype(np.bool_) @ postings
        self._losers = np.flatnonzero(~can_win)

    def __getitem__(self, rows: slice) -> Bounds:
        bounds: Bounds = np.asarray(self._common[rows] @ self._common.T, np.float32)
        for part in batches(self._costs[rows], _BATCH_TERMS):
            bounds[part] += self._rare_part(slice(rows.start + part.start, rows.start + part.stop))
        np.fill_diagonal(bounds[:, rows], 0)
        bounds[:, self._losers] = 0
        return bounds

    def _rare_part(self, rows: slice) -> Bounds:
        """The result is nearly dense, so adding each term into it beats a sparse product."""
        own = self._rare[rows]
        terms = self._images_of_rare[own.indices]
        terms.data *= np.repeat(own.data, np.diff(terms.indptr))
        by_image = terms.data, terms.indices, terms.indptr[own.indptr]
        summed = type(own)(by_image, shape=(own.shape[0], terms.shape[1])).toarray()
        return np.asarray(summed, np.float32)


class _Search:
    def __init__(self, vectors: Vectors, offsets: Ints, ranks: Ints, k: int) -> None:
        self._vectors, self._offsets, self._ranks, self._k = vectors, offsets, ranks, k
        self._lowest_ids = np.argsort(ranks)[: k + 1]

    def best(self, start: int, bounds: Bounds) -> Ints:
        """The sets of the images from ``start`` on, given their rows of bounds."""
        images = bounds.shape[1]
        places = _at_least(bounds, reached_by(bounds, _FIRST_ROUND * self._k))
        is_short = np.bincount(places // images, minlength=len(bounds)) < self._k
        places = np.union1d(places, self._fillers(start, is_short, images))
        scores = self._exact(start, places, images)
        kth_best = scores[self._top(places, scores, images)[:, -1]]

        rivals = _at_least(bounds, (kth_best * _SLACK).astype(np.float32))
        rivals = np.setdiff1d(
            np.append(rivals, self._fillers(start, kth_best == 0, images)), places
        )
        places = np.concatenate([places, rivals])
        scores = np.concatenate([scores, self._exact(start, rivals, images)])
        best: Ints = places[self._top(places, scores, images)] % images
        return best

    def _fillers(self, start: int, is_short: NDArray[np.bool_], images: int) -> Ints:
        """An image that shares words with too few others gets the lowest ids, at similarity 0."""
        short = np.flatnonzero(is_short)[:, None]
        fillers: Ints = (short * images + self._lowest_ids)[self._lowest_ids != short + start]
        return fillers

    def _exact(self, start: int, places: Ints, images: int) -> Floats:
        rows, others = np.divmod(places, images)
        scores = cider_similarity(self._vectors, self._offsets, start + rows, others)
        return scores.round(_TIE_DECIMALS)

    def _top(self, places: Ints, scores: Floats, images: int) -> Ints:
        rows, others = np.divmod(places, images)
        return best_in_rows(rows, scores, self._ranks[others], self._k)


def _at_least(bounds: Bounds, thresholds: Bounds) -> Ints:
    """Flat positions of the bounds that reach their row's threshold and are not 0."""
    return np.flatnonzero(bounds >= np.maximum(thresholds, np.finfo(np.float32).tiny)[:, None])
