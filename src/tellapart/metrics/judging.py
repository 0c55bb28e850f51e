"""What the metrics that look at images need of an image-text model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from tellapart.errors import ModelError
from tellapart.ngrams.ragged import Floats, Ints

_BATCH_SCORES = 1 << 22


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_clip(self) -> bool: ...

    def scores(self, captions: Sequence[str]) -> ArrayLike:
        """The cosine of each caption with each of the judge's images."""
        ...


@dataclass(frozen=True)
class Judging:
    """A judge of ``images`` images, of which ``columns`` are ours: the scored ones first."""

    judge: Judge
    images: int
    columns: Ints

    def batches(self, captions: Sequence[str]) -> Iterator[tuple[Ints, Floats]]:
        """A few captions' positions at a time, with their scores for our images."""
        step = max(1, _BATCH_SCORES // self.images)
        for start in range(0, len(captions), step):
            batch = list(captions[start : start + step])
            scores = np.asarray(self.judge.scores(batch), np.float64)
            if scores.shape != (len(batch), self.images):
                raise ModelError(
                    f"The judge {self.judge.name} gave scores of shape {scores.shape} for "
                    f"{len(batch)} captions and {self.images} images. It must score each caption "
                    "against every image of the references, in their order."
                )
            if not np.isfinite(scores).all():
                raise ModelError(f"The judge {self.judge.name} gave scores that are not numbers.")
            yield np.arange(start, start + len(batch)), scores[:, self.columns]
