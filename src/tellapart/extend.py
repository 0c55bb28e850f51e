"""What an extension builds on. See docs/contributing.md.

Each name loads on first use, so a metric needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.errors import needing_models
from tellapart.registry import register

if TYPE_CHECKING:
    from tellapart.captioners.base import WordCaptioner
    from tellapart.captioners.recurrent import Recurrent
    from tellapart.listeners.base import Listener
    from tellapart.objectives.rewards import Reward
    from tellapart.scoring.metrics.base import Column, Metric

_HOMES = {
    "Column": "scoring.metrics.base",
    "Listener": "listeners.base",
    "Metric": "scoring.metrics.base",
    "Recurrent": "captioners.recurrent",
    "Reward": "objectives.rewards",
    "WordCaptioner": "captioners.base",
}

__all__ = ["Column", "Listener", "Metric", "Recurrent", "Reward", "WordCaptioner", "register"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tellapart.extend' has no attribute {name!r}")
    with needing_models():
        return getattr(import_module(f"tellapart.{_HOMES[name]}"), name)
