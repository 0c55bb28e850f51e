"""The scores' keys, their headings, and the names by which users may ask for them."""

import re
from collections.abc import Iterable

from tellapart.errors import ConfigError

HEADINGS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "ciderbtw": "CIDErBtw",
    "r1": "R@1",
    "r5": "R@5",
    "r10": "R@10",
    "lookalike": "Look-alike",
    "clipscore": "CLIPScore",
    "unique": "Unique",
    "vocabulary": "Vocabulary",
    "length": "Length",
    "repetition": "Repetition",
    "dangling": "Dangling",
    "unsupported": "Unsupported",
}
RETRIEVAL = ("r1", "r5", "r10", "lookalike")
DEFAULT = tuple(key for key in HEADINGS if key not in (*RETRIEVAL, "clipscore", "meteor", "spice"))

_NAMES = {key.replace("_", ""): (key,) for key in HEADINGS} | {
    "default": DEFAULT,
    "bleu": ("bleu1", "bleu2", "bleu3", "bleu4"),
    "recall": ("r1", "r5", "r10"),
    "rouge": ("rouge_l",),
    "ciderd": ("cider",),
    # Nonsense gets the best CIDErBtw, so it never comes alone.
    "ciderbtw": ("cider", "ciderbtw"),
}


def keys_named(names: str | Iterable[str]) -> set[str]:
    """The keys for "bleu,cider" or ["BLEU-4", "R@1"]. Case and punctuation do not count."""
    given = names if isinstance(names, str) else ",".join(map(str, names))
    keys: set[str] = set()
    for name in given.replace(",", " ").split() or [given]:
        plain = re.sub(r"[-_@]", "", name.lower())
        if plain not in _NAMES:
            raise ConfigError(
                f"There is no metric {name!r}. Choose from: default, bleu, recall, "
                f"{', '.join(HEADINGS)}."
            )
        keys.update(_NAMES[plain])
    return keys
