"""Similar-image sets, the ways to build them, and DCR's caption weights."""

from dataclasses import replace

from tellapart.core.errors import name_some, warn
from tellapart.data import Dataset
from tellapart.similar.cider import by_cider
from tellapart.similar.ranking import at_random, nearest
from tellapart.similar.sets import SimilarSets
from tellapart.similar.weights import caption_weights
from tellapart.text.tokenizer import tokenizer_for

__all__ = [
    "SimilarSets",
    "at_random",
    "by_cider",
    "caption_weights",
    "nearest",
    "pools_of",
    "sets_from_text",
]


def pools_of(dataset: Dataset, k: int) -> list[Dataset]:
    """Each split, and the images that are in none."""
    pools = {
        split: replace(dataset, examples=tuple(e for e in dataset.examples if e.split == split))
        for split in dict.fromkeys(example.split for example in dataset.examples)
    }
    if len(pools) > 1 and None in pools and len(pools[None]) <= k:
        warn(f"Images in no split get no set: {name_some(pools.pop(None).ids)}.")
    return list(pools.values())


def sets_from_text(pool: Dataset, by: str, k: int, seed: int) -> SimilarSets:
    """By "cider" or at "random", which need no model."""
    if by == "random":
        return at_random(pool.ids, k, seed)
    split = tokenizer_for(text for example in pool.examples for text in example.captions)
    return by_cider(pool.ids, [list(map(split, e.captions)) for e in pool.examples], k)
