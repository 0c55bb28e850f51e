"""`tellapart similar`: each image's look-alikes, by any of the paper's similarities."""

from dataclasses import replace
from pathlib import Path

from tellapart.compute.devices import choose_device
from tellapart.config import SIGLIP
from tellapart.config.recipe import Recipe
from tellapart.config.schema import SimilarConfig
from tellapart.data import Dataset, read_dataset
from tellapart.errors import DataError, name_some, warn
from tellapart.listeners.base import JointSpace
from tellapart.listeners.clip import ClipLike
from tellapart.listeners.similarity import (
    best_caption_scores,
    feature_cosines,
    shortlisted_caption_scores,
)
from tellapart.similar import SimilarSets, at_random, by_cider, nearest
from tellapart.storage import StrPath, refuse_to_overwrite
from tellapart.text.tokenizer import tokenize_all
from tellapart.training.materials import Materials
from tellapart.workflows.features import features_of_all, with_features
from tellapart.workflows.prepare import prepare, read_captioned

SCAN_SHORTLIST = 50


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
        found = [_sets_from_text(pool, config.similar, config.seed) for pool in pools]
    else:
        dataset, where = read_captioned(data, images, config), choose_device(device)
        chosen = dataset if split is None else dataset.split(split)
        if by in ("vsepp", "scan"):
            materials = prepare(dataset, recipe, where)
        else:
            materials = Materials(*with_features(chosen, config, where), config)
        readable = tuple(e for e in chosen.examples if e.id in materials.features.keys)
        pools = _pools(replace(chosen, examples=readable), None, k)
        found = [build_sets(pool, config.similar, materials) for pool in pools]
    sets = SimilarSets({i: others for part in found for i, others in part.neighbours.items()}, by)
    if out is not None:
        sets.save(out)
    return sets


def build_sets(pool: Dataset, config: SimilarConfig, materials: Materials) -> SimilarSets:
    if config.file:
        return _sets_from_file(pool, config)
    if config.by in ("cider", "random"):
        return _sets_from_text(pool, config, materials.config.seed)
    features, captions = materials.features.select(pool.ids), [e.captions for e in pool.examples]
    if config.by == "image":
        return nearest(pool.ids, feature_cosines(features), config.k, config.by)
    listener: JointSpace
    if config.by == "clip":
        grid, precision = materials.config.features.grid, materials.config.precision
        listener = ClipLike(config.clip, grid, features.device, precision)
        features = features_of_all(pool, listener.encoder, features.device)
    else:
        listener = materials.vsepp
    scores = best_caption_scores(listener, features, captions)
    if config.by == "scan":
        size = min(max(SCAN_SHORTLIST, config.k), len(pool) - 1)
        shortlist = nearest(pool.ids, scores, size, "vsepp").rows(pool.ids)
        scores = shortlisted_caption_scores(materials.scan, features, captions, shortlist)
    return nearest(pool.ids, scores, config.k, config.by)


def _sets_from_text(pool: Dataset, config: SimilarConfig, seed: int) -> SimilarSets:
    if config.by == "random":
        return at_random(pool.ids, config.k, seed)
    return by_cider(pool.ids, [tokenize_all(e.captions) for e in pool.examples], config.k)


def _sets_from_file(pool: Dataset, config: SimilarConfig) -> SimilarSets:
    given, ids = SimilarSets.load(config.file), set(pool.ids)
    kept = {i: [j for j in given.neighbours.get(i, []) if j in ids][: config.k] for i in pool.ids}
    if short := [image for image, others in kept.items() if len(others) < config.k]:
        raise DataError(
            f"{config.file} does not give {config.k} similar images of the same split for "
            f"{name_some(short)}. Use sets that cover {pool.source}, or a smaller k."
        )
    return SimilarSets(kept, given.method)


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
