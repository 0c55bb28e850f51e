"""CLIPScore (Hessel et al. 2021): 2.5 x max(cosine, 0), with the paper's prompt."""

import numpy as np

from tellapart.metrics.base import PERCENT, Metric, UndefinedMetric, for_mean
from tellapart.metrics.corpus import Candidates
from tellapart.metrics.judging import Judging
from tellapart.ngrams.ragged import Floats

CLIP = "openai/clip-vit-base-patch32"
PROMPT = "A photo depicts "
WEIGHT = 2.5


class ClipScore(Metric):
    keys = ("clipscore",)

    def __init__(self, judging: Judging) -> None:
        if not judging.judge.is_clip:
            raise UndefinedMetric(
                f"CLIPScore is defined for CLIP only, and the judge is {judging.judge.name}. "
                f"Pass --judge {CLIP}."
            )
        self._judging = judging

    def statistics(self, candidates: Candidates) -> Floats:
        batches = self._judging.batches([PROMPT + text for text in candidates.texts])
        cosines = [scores[np.arange(len(images)), images] for images, scores in batches]
        return for_mean(PERCENT * WEIGHT * np.maximum(np.concatenate(cosines), 0))

    def signature(self) -> dict[str, object]:
        return {"clip": self._judging.judge.name}
