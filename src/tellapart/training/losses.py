"""From a config to the weighted objectives of each stage."""

from tellapart.core.config.schema import StageConfig
from tellapart.core.registry import REWARDS
from tellapart.training.objectives.base import Objective
from tellapart.training.objectives.context import Context
from tellapart.training.objectives.cross_entropy import (
    CrossEntropy,
    NegativeSamples,
    long_tail_weights,
)
from tellapart.training.objectives.policy_gradient import PolicyGradient
from tellapart.training.objectives.rewards import RewardSum


def objectives_of(stage: StageConfig, context: Context) -> list[tuple[float, Objective]]:
    """DCR eq. 5: alpha_l x cross-entropy + (1 - alpha_l) x RL."""
    parts = (stage.alpha_l, _cross_entropy), (1 - stage.alpha_l, _policy_gradient)
    return [(weight, build(stage, context)) for weight, build in parts if weight]


def _cross_entropy(stage: StageConfig, context: Context) -> Objective:
    corpus, dcr = context.corpus, context.config.dcr
    return CrossEntropy(
        corpus,
        stage.captions_per_image,
        context.caption_weights,
        long_tail_weights(len(corpus.vocabulary.words), dcr.long_tail, dcr.long_tail_start),
        NegativeSamples(corpus, context.neighbours, dcr) if dcr.alpha_ns else None,
    )


def _policy_gradient(stage: StageConfig, context: Context) -> Objective:
    weights = context.config.reward_weights.items()
    reward = RewardSum([(weight, REWARDS[name].for_training(context)) for name, weight in weights])
    return PolicyGradient(context.corpus, reward, stage.captions_per_image, stage.baseline)
