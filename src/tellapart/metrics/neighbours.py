"""Similar sets as the metrics use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tellapart.ngrams.ragged import Ints, offsets_of, sizes_of
from tellapart.similar import SimilarSets


@dataclass(frozen=True)
class Neighbours:
    """Scored image i is similar to the images ``images[offsets[i]:offsets[i + 1]]``."""

    sets: SimilarSets
    offsets: Ints
    images: Ints

    @classmethod
    def of(cls, sets: SimilarSets, ids: Sequence[str]) -> "Neighbours":
        """``ids`` are the images that have sets, in order, and then the others that these hold."""
        position = {image: place for place, image in enumerate(ids)}
        lists = [sets.neighbours[image] for image in ids[: len(sets.neighbours)]]
        images = np.array([position[other] for other in chain.from_iterable(lists)])
        return cls(sets, offsets_of(sizes_of(lists)), images)

    def signature(self) -> dict[str, object]:
        return {"similar": self.sets.method, "k": self.sets.k, "sets": self.sets.digest}
