"""DCR's weights for training captions: the less a caption fits similar images, the higher."""

from collections.abc import Sequence

import numpy as np

from tellapart.core import progress
from tellapart.text.ngrams import IdfTable, Sentence
from tellapart.text.ngrams.cider import Vectors, cider_d
from tellapart.text.ngrams.index import NgramIndex
from tellapart.text.ngrams.ragged import (
    Floats,
    Ints,
    flattened,
    gather,
    offsets_of,
    owners_of,
    sizes_of,
)

_BATCH_CAPTIONS = 1 << 14


def caption_weights(
    captions: Sequence[Sequence[Sentence]],
    neighbours: Ints,
    idf: IdfTable | None,
    lambda_w: float = 1.5,
    alpha_w: float = 0.75,
) -> Floats:
    """DCR eq. 7, w = lambda_w - alpha_w x v / max v, for all captions of all images in order.

    v is the caption's CIDErBtw, and the maximum is over its image's captions. Where that is 0,
    w = lambda_w. ``neighbours`` is (images, k) positions in ``captions``. An image as its own
    neighbour gives the paper's CB-GT-Caption control: a caption is never compared with itself.
    Without ``idf``, it is that of these captions.
    """
    sizes = sizes_of(captions)
    index, counts = (idf.index if idf else NgramIndex()).extended(flattened(captions))
    vectors = Vectors.of(counts, idf or IdfTable.from_counts(index, counts, offsets_of(sizes)))
    between = _cider_between(vectors, sizes, np.asarray(neighbours, np.int64))
    images = owners_of(sizes)
    largest = np.zeros(len(captions))
    np.maximum.at(largest, images, between)
    largest[largest == 0] = 1
    return lambda_w - alpha_w * between / largest[images]


def _cider_between(vectors: Vectors, sizes: Ints, neighbours: Ints) -> Floats:
    """DCR eq. 4 for every caption: its mean CIDEr against the captions of the similar images."""
    offsets, images = offsets_of(sizes), owners_of(sizes)
    between = np.zeros(len(images))
    with progress.task("Weighing captions", len(images)) as advance:
        for start in range(0, len(images), _BATCH_CAPTIONS):
            similar = neighbours[images[start : start + _BATCH_CAPTIONS]]
            others, _ = gather(offsets, similar.ravel())
            own = owners_of(sizes[similar].sum(axis=1))
            differ = others != start + own
            own, others = own[differ], others[differ]
            pairs = np.bincount(own, minlength=len(similar))
            totals = np.bincount(own, cider_d(vectors, vectors, start + own, others), len(pairs))
            between[start : start + len(pairs)] = totals / np.maximum(pairs, 1)
            advance(len(pairs))
    return between
