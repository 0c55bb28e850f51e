"""CHAIR (Rohrbach et al. 2018): objects that a caption names and its image lacks."""

from typing import ClassVar, Self

import numpy as np

from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Column, Context, Metric, minor
from tellapart.scoring.objects import TrueObjects
from tellapart.text.ngrams.ragged import Floats


class Chair(Metric):
    columns: ClassVar = {
        "chair_s": Column("CHAIRs", -1, ("objects",), "% of captions that invent an object"),
        "chair_i": minor("CHAIRi", "% of named objects that are invented", -1, ("objects",)),
        "object_recall": Column(
            "Object recall", 1, ("objects",), "% of true objects that are named"
        ),
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        assert context.objects is not None
        return cls(context.objects)

    def __init__(self, objects: TrueObjects) -> None:
        self._objects = objects

    def statistics(self, candidates: Candidates) -> Floats:
        """The three scores' numerators, then their denominators."""
        rows = []
        for text, true in zip(candidates.texts, self._objects.kinds, strict=True):
            named = [mention.kind for mention in self._objects.names.mentions(text)]
            invented = sum(kind not in true for kind in named)
            rows.append((invented > 0, invented, len(true & set(named)), 1, len(named), len(true)))
        return np.array(rows, np.float64)

    def aggregate(self, summed: Floats) -> Floats:
        return PERCENT * summed[..., :3] / np.maximum(summed[..., 3:], 1)

    def words(self, candidates: Candidates) -> dict[str, list[list[str]]]:
        return {
            "invented": [
                [text[one.start : one.end] for one in self._objects.invented(image, text)]
                for image, text in enumerate(candidates.texts)
            ]
        }

    def signature(self) -> dict[str, object]:
        return self._objects.signature()
