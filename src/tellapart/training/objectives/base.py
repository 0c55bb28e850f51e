"""What an objective is, and the batch that it is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from torch import Tensor

from tellapart.models import distributed
from tellapart.models.captioners.base import Captioner
from tellapart.models.features.images import ImageBatch
from tellapart.text.ngrams.ragged import Ints


@dataclass(frozen=True)
class Batch:
    """This process's share of a step's images."""

    rows: Ints  # the images' positions in the corpus
    images: ImageBatch
    seed: int

    @cached_property
    def randoms(self) -> list[np.random.Generator]:
        """One for each image, so that its draws do not depend on which process has it."""
        return [np.random.default_rng([self.seed, row]) for row in self.rows]

    def total(self, count: Tensor) -> Tensor:
        """This share's count, added to those of the step's other shares."""
        return distributed.all_reduce(count)


class Objective(Protocol):
    def __call__(self, model: Captioner, batch: Batch) -> Tensor:
        """This share's part of the step's loss, which is scaled to one token."""
