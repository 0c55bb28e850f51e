"""Image-to-image similarities that need a model, a few rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tellapart.core import progress
from tellapart.models import distributed
from tellapart.models.features.images import Features
from tellapart.models.listeners.base import ROWS_PER_PASS, JointSpace, TrainableListener
from tellapart.text.ngrams.ragged import Ints
from tellapart.text.tokenizer import tokenize_all

ScoreRows = Callable[[slice], NDArray[np.float32]]

_TILE = 1024


def best_caption_scores(
    listener: JointSpace, features: Features, captions: Sequence[Sequence[str]]
) -> ScoreRows:
    """DCR eq. 1: the best score between image i and any caption of image j."""
    images = listener.embed_images(features)
    texts = listener.embed_captions(list(chain.from_iterable(captions)))
    firsts = np.cumsum([0, *map(len, captions[:-1])])
    return lambda rows: np.maximum.reduceat((images[rows] @ texts.T).cpu().numpy(), firsts, axis=1)


@torch.no_grad()
def shortlisted_caption_scores(
    listener: TrainableListener,
    features: Features,
    captions: Sequence[Sequence[str]],
    shortlist: Ints,
) -> ScoreRows:
    """Eq. 1 for a listener that must see each pair: only the images in ``shortlist[i]`` compete."""
    scores = np.zeros(shortlist.size, np.float32)
    # Grouped by j, so that each caption is read once.
    order = np.argsort(shortlist, axis=None, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(shortlist.ravel(), minlength=len(captions))))
    own = distributed.share(list(zip(captions, groups, strict=False)))
    with progress.task("Rescoring similar images", len(own)) as advance:
        for own_captions, places in own:
            for first in range(0, len(places), ROWS_PER_PASS):
                chunk = places[first : first + ROWS_PER_PASS]
                images = features.batch(chunk // shortlist.shape[1])
                scores[chunk] = listener(images, tokenize_all(own_captions)).amax(1).cpu().numpy()
            advance(1)
    distributed.all_reduce(torch.from_numpy(scores))

    def score_rows(rows: slice) -> NDArray[np.float32]:
        dense = np.full((len(shortlist[rows]), len(captions)), -np.inf, np.float32)
        np.put_along_axis(dense, shortlist[rows], scores.reshape(shortlist.shape)[rows], axis=1)
        return dense

    return score_rows


def feature_cosines(features: Features) -> ScoreRows:
    """DCR's CB-Image."""
    unit = functional.normalize(_pooled(features), dim=-1)
    return lambda rows: (unit[rows] @ unit.T).cpu().numpy()


def feature_closeness(features: Features) -> ScoreRows:
    """Minus the Euclidean distance, by which CS-GD finds an image's hardest other image."""
    pooled = _pooled(features)
    return lambda rows: (-torch.cdist(pooled[rows], pooled)).cpu().numpy()


def earlier_products(vectors: Tensor) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Each vector times those before it, and -inf for the rest: a strip's first row, and the strip.

    Each strip overwrites the last, since fresh memory of that size is slow to get.
    """
    memory = np.empty(min(_TILE, len(vectors)) * len(vectors), np.float32)
    for start in range(0, len(vectors), _TILE):
        block = vectors[start : start + _TILE]
        stop = start + len(block)
        strip = memory[: len(block) * stop].reshape(len(block), stop)
        for first in range(0, stop, _TILE):
            tile = block @ vectors[first : first + _TILE].T
            strip[:, first : first + _TILE] = tile.cpu().numpy()
        strip[:, start:][~np.tri(len(block), k=-1, dtype=np.bool_)] = -np.inf
        yield start, strip


def _pooled(features: Features) -> Tensor:
    return torch.cat([batch.pooled for batch in features.batches(ROWS_PER_PASS)])
