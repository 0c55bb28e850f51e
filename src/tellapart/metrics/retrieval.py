"""Whether a listener finds the caption's image: among all images, and among its look-alikes."""

import numpy as np

from tellapart.metrics.base import PERCENT, Metric, for_mean
from tellapart.metrics.corpus import Candidates
from tellapart.metrics.judging import Judging
from tellapart.metrics.neighbours import Neighbours
from tellapart.ngrams.ragged import Floats, gather, owners_of

RANKS = (1, 5, 10)


class Retrieval(Metric):
    """R@1/5/10 and, given similar sets, look-alike accuracy. Ties count against the system."""

    def __init__(self, judging: Judging, neighbours: Neighbours | None) -> None:
        self.keys = (*(f"r{rank}" for rank in RANKS), *(["lookalike"] if neighbours else []))
        self._judging, self._neighbours = judging, neighbours

    def statistics(self, candidates: Candidates) -> Floats:
        found = []
        for images, scores in self._judging.batches(candidates.texts):
            is_as_good = scores >= scores[np.arange(len(images)), images][:, None]
            ranks = is_as_good[:, : len(candidates)].sum(axis=1)
            columns = [ranks <= rank for rank in RANKS]
            if self._neighbours:
                places, sizes = gather(self._neighbours.offsets, images)
                rows = owners_of(sizes)
                rivals = is_as_good[rows, self._neighbours.images[places]]
                columns.append(np.bincount(rows, rivals) == 0)
            found.append(np.column_stack(columns))
        return for_mean(PERCENT * np.concatenate(found))

    def signature(self) -> dict[str, object]:
        sets = self._neighbours.signature() if self._neighbours else {}
        return sets | {"judge": self._judging.judge.name}
