"""The nearest others under a symmetric similarity, of which only one half is ever computed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tellapart.similar.ranking import best_in_rows, id_ranks, reached_by
from tellapart.text.ngrams.ragged import Ints

Scores = NDArray[np.float32]

_BATCH_COLUMNS = 1 << 12
_NOBODY = -1


class RunningBest:
    """Each image's ``k`` best others among the pairs seen so far; ties go to the lower id."""

    def __init__(self, ids: Sequence[str], k: int) -> None:
        self._ids, self._ranks, self._k = ids, id_ranks(ids), k
        self._others = np.full((len(ids), k), _NOBODY)
        self._scores = np.full((len(ids), k), np.finfo(np.float32).min)

    def add(self, start: int, strip: Scores) -> None:
        """The images from ``start`` on, by those from 0 on. A pair at -inf does not count.

        Each score counts for both its images, so no pair may come twice.
        """
        self._offer(start + np.arange(len(strip)), strip, 0)
        # Once an image has met many others, a few more seldom hold a better one.
        improved = np.flatnonzero(strip.max(axis=0) >= self._scores[: strip.shape[1], -1])
        for first in range(0, len(improved), _BATCH_COLUMNS):
            images = improved[first : first + _BATCH_COLUMNS]
            self._offer(images, strip.take(images, axis=1).T.copy(), start)

    def of(self, image: int) -> list[str]:
        """The best first. There are fewer than ``k`` if the image has met fewer."""
        return [self._ids[other] for other in self._others[image].tolist() if other != _NOBODY]

    def _offer(self, images: Ints, scores: Scores, first_other: int) -> None:
        least = np.maximum(reached_by(scores, self._k), self._scores[images, -1])
        rows, columns = np.divmod(np.flatnonzero(scores >= least[:, None]), scores.shape[1])
        values = np.append(self._scores[images], scores[rows, columns])
        others = np.append(self._others[images], first_other + columns)
        rows = np.append(np.arange(len(images)).repeat(self._k), rows)
        best = best_in_rows(rows, values, self._ranks[others], self._k)
        self._scores[images], self._others[images] = values[best], others[best]
