"""Whether a listener finds the caption's image: among all images, and among its look-alikes."""

from typing import ClassVar, Self

import numpy as np

from tellapart.core.config import SIGLIP
from tellapart.scoring.corpus import Candidates, Judging, Neighbours
from tellapart.scoring.metrics.base import PERCENT, Column, Context, Metric, for_mean, minor
from tellapart.text.ngrams.ragged import Floats, gather, owners_of

RANKS = (1, 5, 10)


class Retrieval(Metric):
    """R@1/5/10 and, given similar sets, look-alike accuracy. Ties count against the system."""

    columns: ClassVar = {
        "r1": Column("R@1", 1, ("judge",), "% of captions whose image the judge ranks first"),
        "r5": minor(
            "R@5", "% of captions whose image the judge ranks in the top 5", needs=("judge",)
        ),
        "r10": minor(
            "R@10", "% of captions whose image the judge ranks in the top 10", needs=("judge",)
        ),
        "lookalike": Column(
            "Look-alike",
            1,
            ("judge", "similar"),
            "% of captions whose image the judge picks from its look-alikes",
        ),
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        neighbours = context.neighbours if "lookalike" in context.keys else None
        return cls(context.judging(SIGLIP), neighbours)

    def __init__(self, judging: Judging, neighbours: Neighbours | None) -> None:
        self._judging, self._neighbours = judging, neighbours

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.columns)[: None if self._neighbours else len(RANKS)]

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
