"""What an extension builds on. See docs/contributing.md.

Each name loads on first use, so a metric needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.core.errors import needing_models
from tellapart.core.registry import register

if TYPE_CHECKING:
    from tellapart.models.captioners.base import WordCaptioner
    from tellapart.models.captioners.recurrent import Recurrent
    from tellapart.models.listeners.base import Listener
    from tellapart.scoring.metrics.base import Column, Metric
    from tellapart.training.objectives.rewards import Reward

_HOMES = {
    "Column": "scoring.metrics.base",
    "Listener": "models.listeners.base",
    "Metric": "scoring.metrics.base",
    "Recurrent": "models.captioners.recurrent",
    "Reward": "training.objectives.rewards",
    "WordCaptioner": "models.captioners.base",
}

__all__ = ["Column", "Listener", "Metric", "Recurrent", "Reward", "WordCaptioner", "register"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tellapart.extend' has no attribute {name!r}")
    with needing_models():
        return getattr(import_module(f"tellapart.{_HOMES[name]}"), name)
