"""What losses and rewards may read of a training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.config.schema import Config
from tellapart.similar import caption_weights
from tellapart.text.ngrams.ragged import Floats, Ints
from tellapart.training.objectives.corpus import Corpus

if TYPE_CHECKING:
    from tellapart.models.features.images import Features
    from tellapart.models.listeners.base import Listener


@dataclass(frozen=True)
class Context:
    """All of the train split. Sets and a listener are slow to make, so they come on request."""

    config: Config
    corpus: Corpus
    features: "Features"
    find_neighbours: Callable[[], Ints]
    listener: Callable[[], "Listener"]

    @cached_property
    def neighbours(self) -> Ints:
        """Each image's similar images, (images, k)."""
        return self.find_neighbours()

    @cached_property
    def caption_weights(self) -> Floats:
        corpus, dcr = self.corpus, self.config.dcr
        if not dcr.alpha_w:
            return np.full(len(corpus.sentences), dcr.lambda_w)
        against_own = dcr.weigh_against == "own"
        neighbours = np.arange(len(corpus.captions))[:, None] if against_own else self.neighbours
        return caption_weights(
            corpus.captions, neighbours, corpus.cider.idf, dcr.lambda_w, dcr.alpha_w
        )
