"""`tellapart similar`: each image's look-alikes, by any of the paper's similarities."""

from dataclasses import replace
from pathlib import Path

from tellapart.compute.devices import choose_device
from tellapart.config import SIGLIP
from tellapart.config.recipe import Recipe
from tellapart.data import Dataset, read_dataset
from tellapart.errors import name_some, warn
from tellapart.features.datasets import with_features
from tellapart.registry import LISTENERS
from tellapart.similar import SimilarSets
from tellapart.storage import StrPath, refuse_to_overwrite
from tellapart.training.data import TrainingData, prepare, read_captioned
from tellapart.training.similar_sets import build_sets, sets_from_text


def find_similar(
    data: StrPath,
    out: StrPath | None = None,
    *,
    by: str = "vsepp",
    k: int = 5,
    split: str | None = None,
    encoder: str = SIGLIP,
    images: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> SimilarSets:
    """The ``k`` most similar images of each image, within its own split.

    ``vsepp`` and ``scan`` first train their listener on the train split. ``encoder`` makes the
    features, and for ``clip`` it is the listener.
    """
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
    settings = {"similar": {"by": by, "k": k, "clip": encoder}, "features.encoder": encoder}
    recipe = Recipe.load(overrides=settings)
    config = recipe.config()
    if by in ("cider", "random"):
        pools = _pools(read_dataset(data), split, k)
        found = [sets_from_text(pool, config.similar, config.seed) for pool in pools]
    else:
        dataset, where = read_captioned(data, images, config), choose_device(device)
        chosen = dataset if split is None else dataset.split(split)
        if by in LISTENERS:
            prepared = prepare(dataset, recipe, where)
        else:
            prepared = TrainingData(*with_features(chosen, config, where), config)
        readable = tuple(e for e in chosen.examples if e.id in prepared.features.keys)
        pools = _pools(replace(chosen, examples=readable), None, k)
        found = [build_sets(pool, config.similar, prepared) for pool in pools]
    sets = SimilarSets({i: others for part in found for i, others in part.neighbours.items()}, by)
    if out is not None:
        sets.save(out)
    return sets


def _pools(dataset: Dataset, only: str | None, k: int) -> list[Dataset]:
    """Each split, and the images that are in none."""
    if only is not None:
        return [dataset.split(only)]
    pools = {
        split: replace(dataset, examples=tuple(e for e in dataset.examples if e.split == split))
        for split in dict.fromkeys(example.split for example in dataset.examples)
    }
    if len(pools) > 1 and None in pools and len(pools[None]) <= k:
        warn(f"Images in no split get no set: {name_some(pools.pop(None).ids)}.")
    return list(pools.values())
