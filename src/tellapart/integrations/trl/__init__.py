"""Rewards for TRL's GRPOTrainer. A completion's reward never depends on the rest of its batch.

Each is a plain, picklable callable with a ``__name__``; TRL would take an ``nn.Module`` for a
text reward model. See docs/fine-tuning.md.
"""

from tellapart.integrations.trl.cider import CiderReward, DcrReward
from tellapart.integrations.trl.claims import ClaimReward
from tellapart.integrations.trl.fluency import FluencyReward
from tellapart.integrations.trl.listener import ListenerReward

__all__ = ["CiderReward", "ClaimReward", "DcrReward", "FluencyReward", "ListenerReward"]
