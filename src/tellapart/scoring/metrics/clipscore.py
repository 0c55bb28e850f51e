"""CLIPScore (Hessel et al. 2021): 2.5 x max(cosine, 0), with the paper's prompt."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from tellapart.scoring.corpus import Candidates, Judging
from tellapart.scoring.metrics.base import PERCENT, Context, Metric, UndefinedMetric, minor

CLIP = "openai/clip-vit-base-patch32"
PROMPT = "A photo depicts "
WEIGHT = 2.5


class ClipScore(Metric):
    columns: ClassVar = {
        "clipscore": minor(
            "CLIPScore", "how well the model CLIP finds a caption fits its image", needs=("judge",)
        )
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls(context.judging(CLIP))

    def __init__(self, judging: Judging) -> None:
        if not judging.judge.is_clip:
            raise UndefinedMetric(
                f"CLIPScore is defined for CLIP only, and the judge is {judging.judge.name}. "
                f"Pass --judge {CLIP}."
            )
        self._judging = judging

    def values(self, candidates: Candidates) -> ArrayLike:
        batches = self._judging.batches([PROMPT + text for text in candidates.texts])
        cosines = [scores[np.arange(len(images)), images] for images, scores in batches]
        return PERCENT * WEIGHT * np.maximum(np.concatenate(cosines), 0)

    def signature(self) -> dict[str, object]:
        return {"clip": self._judging.judge.name}
