"""The independent checker's mean confidence in a caption's sentences. It needs no references."""

from typing import ClassVar, Self

from numpy.typing import ArrayLike

from tellapart.core.config import CHECKER
from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Column, Confidences, Context, Metric


class Faithfulness(Metric):
    columns: ClassVar = {
        "faithfulness": Column(
            "Faithfulness",
            needs=("judge",),
            meaning="how likely a caption's sentences are to be true; saying little wins it",
        )
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls(context.checking())

    def __init__(self, confidences: Confidences) -> None:
        self._confidences = confidences

    def values(self, candidates: Candidates) -> ArrayLike:
        return [
            PERCENT * sum(own) / max(len(own), 1) for own in self._confidences(candidates.texts)
        ]

    def signature(self) -> dict[str, object]:
        return {"checker": CHECKER}
