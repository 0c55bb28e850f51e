"""From a config to the weighted objectives of each stage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tellapart.config.schema import Config, StageConfig
from tellapart.listeners.similarity import feature_closeness
from tellapart.ngrams.ragged import Floats, Ints
from tellapart.objectives.base import Corpus, Objective
from tellapart.objectives.content_sensitive import ContentSensitive
from tellapart.objectives.cross_entropy import CrossEntropy, long_tail_weights
from tellapart.objectives.discriminative import GlobalDiscriminative
from tellapart.objectives.negatives import NegativeSamples
from tellapart.objectives.policy_gradient import PolicyGradient
from tellapart.objectives.rewards import CiderReward, Reward, RewardSum
from tellapart.similar import caption_weights, nearest
from tellapart.training.materials import Materials


@dataclass(frozen=True)
class Losses:
    """Builds only what a coefficient asks for, so a plain model needs no sets and no listener."""

    config: Config
    materials: Materials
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
            self._caption_weights,
            long_tail_weights(len(corpus.vocabulary.words), dcr.long_tail, dcr.long_tail_start),
            NegativeSamples(corpus, self._neighbours, dcr) if dcr.alpha_ns else None,
        )

    def _reward(self) -> Reward:
        corpus, alpha_r, csgd = self.corpus, self.config.dcr.alpha_r, self.config.csgd
        neighbours = self._neighbours if alpha_r else None
        cider = CiderReward(corpus, self._caption_weights, alpha_r, neighbours)
        parts: list[tuple[float, Reward]] = [(1.0, cider)]
        if csgd.r_cs:
            rare_words = ContentSensitive(corpus, csgd.phrase_threshold, csgd.word_threshold)
            parts.append((csgd.r_cs, rare_words))
        if csgd.r_h or csgd.r_b:
            parts.append((1.0, self._global_discriminative()))
        return RewardSum(parts)

    def _global_discriminative(self) -> Reward:
        listener, features = self.materials.vsepp, self.materials.features_of("train")
        ids, csgd = list(features.keys), self.config.csgd
        hardest = nearest(ids, feature_closeness(features), 1, "distance").rows(ids)[:, 0]
        images = listener.embed_images(features)
        return GlobalDiscriminative(listener, images, hardest, csgd.r_h, csgd.r_b, csgd.margin)

    @cached_property
    def _neighbours(self) -> Ints:
        return self.find_neighbours()

    @cached_property
    def _caption_weights(self) -> Floats:
        corpus, dcr = self.corpus, self.config.dcr
        if not dcr.alpha_w:
            return np.full(len(corpus.sentences), dcr.lambda_w)
        against_own = dcr.weigh_against == "own"
        neighbours = np.arange(len(corpus.captions))[:, None] if against_own else self._neighbours
        return caption_weights(
            corpus.captions, neighbours, corpus.cider.idf, dcr.lambda_w, dcr.alpha_w
        )
