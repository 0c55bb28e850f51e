"""Similar sets from any similarity, a few rows at a time, and the random control."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tellapart.core import progress
from tellapart.core.errors import ConfigError, DataError, name_some
from tellapart.similar.sets import SimilarSets
from tellapart.text.ngrams.ragged import Ints

Real = TypeVar("Real", np.float32, np.float64)
Shard = Callable[[Sequence[int], Callable[[Sequence[int]], list[Ints]]], list[Ints]]

_BATCH_SCORES = 1 << 22
_LEAST_ROWS = 128  # with fewer, a matrix product mostly waits for memory


def nearest(
    ids: Sequence[str],
    score_rows: Callable[[slice], ArrayLike],
    k: int,
    method: str,
    shard: Shard = lambda starts, work: work(starts),
) -> SimilarSets:
    """Each image's ``k`` best other images; ties go to the lower id.

    ``score_rows(rows)`` gives the similarity of those images to all, shaped (rows, len(ids)).
    ``shard`` deals the blocks of rows out to several processes.
    """
    check_size(ids, k)
    ranks = id_ranks(ids)
    step = max(_LEAST_ROWS, _BATCH_SCORES // len(ids))

    def search(starts: Sequence[int]) -> list[Ints]:
        best = []
        with progress.task("Finding similar images", len(starts)) as advance:
            for start in starts:
                stop = min(start + step, len(ids))
                scores = np.asarray(score_rows(slice(start, stop)))
                scores = scores.astype(np.promote_types(scores.dtype, np.float32))
                broken = np.flatnonzero(np.isnan(scores.max(axis=1)))
                if len(broken):
                    names = name_some(ids[start + row] for row in broken.tolist())
                    raise DataError(f"The {method} similarity is not a number for {names}.")
                scores[np.arange(stop - start), np.arange(start, stop)] = -np.inf
                contenders = np.flatnonzero(scores >= reached_by(scores, k)[:, None])
                rows, columns = np.divmod(contenders, len(ids))
                is_other = columns != rows + start
                rows, columns = rows[is_other], columns[is_other]
                best.append(columns[best_in_rows(rows, scores[rows, columns], ranks[columns], k)])
                advance(1)
        return best

    return named_sets(ids, np.concatenate(shard(range(0, len(ids), step), search)), method)


def at_random(ids: Sequence[str], k: int, seed: int) -> SimilarSets:
    """The control of DCR's Table 6: any ``k`` other images."""
    check_size(ids, k)
    generator = np.random.default_rng(seed)
    steps = np.array([1 + generator.choice(len(ids) - 1, k, replace=False) for _ in ids])
    return named_sets(ids, (np.arange(len(ids))[:, None] + steps) % len(ids), "random")


def check_size(ids: Sequence[str], k: int) -> None:
    if k < 1:
        raise ConfigError(f"k, the size of a similar set, must be at least 1, not {k}.")
    if len(ids) <= k:
        raise DataError(
            f"Sets of {k} similar images need at least {k + 1} images, and there are {len(ids)}. "
            "Choose a smaller k."
        )


def id_ranks(ids: Sequence[str]) -> Ints:
    """Each id's place in order: numbers by value, then other ids as text."""
    keys = [(0, len(i), i) if i.isdecimal() else (1, 0, i) for i in ids]
    return np.argsort(sorted(range(len(ids)), key=keys.__getitem__))


def reached_by(scores: NDArray[Real], count: int) -> NDArray[Real]:
    """For each row, a value that ``count`` scores reach, and seldom many more."""
    count = min(count, scores.shape[1])
    # Maxima of groups of columns are much cheaper than a partition of the whole row.
    groups = min(scores.shape[1], 64 * count)
    whole = scores.shape[1] // groups * groups
    maxima = scores[:, :whole].reshape(len(scores), -1, groups).max(axis=1)
    reached: NDArray[Real] = np.partition(maxima, -count, axis=1)[:, -count]
    return reached


def best_in_rows(rows: Ints, scores: NDArray[Real], tie_breakers: Ints, k: int) -> Ints:
    """Positions of each row's ``k`` highest scores, as (rows, k). Every row must have ``k``."""
    order = np.lexsort((tie_breakers, -scores, rows))
    sizes = np.bincount(rows)
    return order[(np.cumsum(sizes) - sizes)[:, None] + np.arange(k)]


def named_sets(ids: Sequence[str], neighbours: Ints, method: str) -> SimilarSets:
    names = [[ids[other] for other in row] for row in neighbours.tolist()]
    return SimilarSets(dict(zip(ids, names, strict=True)), method)
