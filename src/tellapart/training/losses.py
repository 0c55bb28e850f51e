"""From a config to the weighted objectives of each stage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tellapart.core.config.schema import Config, StageConfig
from tellapart.core.registry import REWARDS
from tellapart.similar import caption_weights
from tellapart.text.ngrams.ragged import Floats, Ints
from tellapart.training.data import TrainingData
from tellapart.training.objectives.base import Objective
from tellapart.training.objectives.corpus import Corpus
from tellapart.training.objectives.cross_entropy import (
    CrossEntropy,
    NegativeSamples,
    long_tail_weights,
)
from tellapart.training.objectives.policy_gradient import PolicyGradient
from tellapart.training.objectives.rewards import RewardSum


@dataclass(frozen=True)
class Losses:
    """Builds only what a coefficient asks for, so a plain model needs no sets and no listener."""

    config: Config
    data: TrainingData
    corpus: Corpus
    find_neighbours: Callable[[], Ints]  # of the training images

    def of_stage(self, stage: StageConfig) -> list[tuple[float, Objective]]:
        """DCR eq. 5: alpha_l x cross-entropy + (1 - alpha_l) x RL."""
        parts: list[tuple[float, Objective]] = []
        if stage.alpha_l > 0:
            parts.append((stage.alpha_l, self._cross_entropy(stage)))
        if stage.alpha_l < 1:
            corpus, count = self.corpus, stage.captions_per_image
            parts.append(
                (1 - stage.alpha_l, PolicyGradient(corpus, self._reward(), count, stage.baseline))
            )
        return parts

    def _cross_entropy(self, stage: StageConfig) -> Objective:
        corpus, dcr = self.corpus, self.config.dcr
        return CrossEntropy(
            corpus,
            stage.captions_per_image,
            self.caption_weights,
            long_tail_weights(len(corpus.vocabulary.words), dcr.long_tail, dcr.long_tail_start),
            NegativeSamples(corpus, self.neighbours, dcr) if dcr.alpha_ns else None,
        )

    def _reward(self) -> RewardSum:
        weights = self.config.reward_weights.items()
        return RewardSum([(weight, REWARDS[name].for_training(self)) for name, weight in weights])

    @cached_property
    def neighbours(self) -> Ints:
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
