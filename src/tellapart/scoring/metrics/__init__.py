"""Caption metrics, and the names by which users may ask for them. `registry.METRICS` has all."""

import math
import re
from collections.abc import Collection, Iterable
from itertools import chain

from tellapart.core.errors import ConfigError
from tellapart.core.registry import METRICS
from tellapart.scoring.metrics.base import Column

RECALL = ("r1", "r5", "r10")
RETRIEVAL = (*RECALL, "lookalike")
CHAIR = ("chair_s", "chair_i", "object_recall")
_ON_REQUEST = (*RETRIEVAL, *CHAIR, "clipscore", "faithfulness", "meteor", "spice")
DEFAULT = tuple(key for key in METRICS.ours if key not in _ON_REQUEST)

_HIGHEST = {"cider": 1000, "ciderbtw": 1000, "clipscore": 250, "length": math.inf}  # or else 100
_GROUPS = {
    "bleu": ("bleu1", "bleu2", "bleu3", "bleu4"),
    "recall": RECALL,
    "chair": CHAIR,
    "rouge": ("rouge_l",),
    "ciderd": ("cider",),
    # Nonsense gets the best CIDErBtw, so it never comes alone.
    "ciderbtw": ("cider", "ciderbtw"),
}


def column_of(key: str) -> Column:
    """A score that no metric here knows, as in a stored table, goes by its key."""
    return METRICS[key].columns.get(key, Column(key)) if key in METRICS else Column(key)


def limits_of(key: str) -> tuple[float, float]:
    """What a score can be. Nothing is known of an extension's."""
    return (0.0, float(_HIGHEST.get(key, 100))) if key in METRICS.ours else (-math.inf, math.inf)


def keys_named(names: str | Iterable[str], default: Iterable[str] = DEFAULT) -> set[str]:
    """The keys for "bleu,cider" or ["BLEU-4", "R@1"]. Case and punctuation do not count."""
    given = names if isinstance(names, str) else ",".join(map(str, names))
    return {
        key
        for name in given.replace(",", " ").split() or [given]
        for key in (default if _plain(name) == "default" else _keys(name))
    }


def in_order(keys: Collection[str]) -> list[str]:
    return [key for key in METRICS.ours if key in keys] + sorted(set(keys) - set(METRICS.ours))


def _keys(name: str) -> tuple[str, ...]:
    if _plain(name) in _GROUPS:
        return _GROUPS[_plain(name)]
    # Ours come first, since looking for installed extensions takes time.
    for key in chain(METRICS.ours, METRICS):
        if _plain(key) == _plain(name):
            return (key,)
    raise ConfigError(
        f"There is no metric {name!r}. Choose from: default, bleu, recall, chair, "
        f"{', '.join(METRICS)}. "
        "If an extension brings it, install that, or name its module with --plugin."
    )


def _plain(name: str) -> str:
    return re.sub(r"[-_@]", "", name.lower())
