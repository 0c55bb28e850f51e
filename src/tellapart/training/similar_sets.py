"""Similar sets by the settings of a recipe, with the listeners that those need."""

from dataclasses import replace
from itertools import chain

from tellapart.core.config.recipe import Recipe
from tellapart.core.config.schema import SimilarConfig
from tellapart.core.errors import DataError, name_some
from tellapart.core.registry import LISTENERS
from tellapart.core.storage import StrPath
from tellapart.data import Dataset, match_ids
from tellapart.models import distributed
from tellapart.models.devices import choose_device
from tellapart.models.features.datasets import features_of_all, with_features
from tellapart.models.listeners.base import JointSpace, Listener, listener_named
from tellapart.models.listeners.clip import ClipLike
from tellapart.models.listeners.similarity import (
    best_caption_scores,
    feature_cosines,
    shortlisted_caption_scores,
)
from tellapart.similar import SimilarSets, nearest, pools_of, sets_from_text
from tellapart.training.data import TrainingData, captioned, prepare

SHORTLIST = 50


def build_sets(pool: Dataset, config: SimilarConfig, data: TrainingData) -> SimilarSets:
    if config.file:
        return _sets_from_file(pool, config)
    if config.by in ("cider", "random"):
        return sets_from_text(pool, config.by, config.k, data.config.seed)
    features, captions = data.features.select(pool.ids), [e.captions for e in pool.examples]
    if config.by == "image":
        return nearest(pool.ids, feature_cosines(features), config.k, config.by, distributed.shard)
    listener: JointSpace
    pairwise = config.by != "clip" and not issubclass(LISTENERS[config.by], Listener)
    if config.by == "clip":
        grid, precision = data.config.features.grid, data.config.precision
        listener = ClipLike(config.clip, grid, features.device, precision)
        features = features_of_all(pool, listener.encoder, features.device, precision)
    else:
        listener = data.listener() if pairwise else data.trained(listener_named(config.by))
    scores = best_caption_scores(listener, features, captions)
    if pairwise:  # too slow for all pairs, so the model's own listener shortlists
        size = min(max(SHORTLIST, config.k), len(pool) - 1)
        shortlist = nearest(pool.ids, scores, size, config.by, distributed.shard).rows(pool.ids)
        scores = shortlisted_caption_scores(
            data.trained(LISTENERS[config.by]), features, captions, shortlist
        )
    return nearest(pool.ids, scores, config.k, config.by, distributed.shard)


def sets_by_a_model(
    dataset: Dataset, images: StrPath | None, recipe: Recipe, device: str, split: str | None
) -> list[SimilarSets]:
    """Of each split, or of the one named. A listener learns from the train split all the same."""
    config, where = recipe.config(), choose_device(device)
    dataset = captioned(dataset, images, config)
    chosen = dataset if split is None else dataset.split(split)
    if config.similar.by in LISTENERS:
        data = prepare(dataset, recipe, where)
    else:
        data = TrainingData(*with_features(chosen, config, where), config)
    readable = tuple(e for e in chosen.examples if e.id in data.features.keys)
    pools = pools_of(replace(chosen, examples=readable), config.similar.k)
    return [build_sets(pool, config.similar, data) for pool in pools]


def covers(file: str, pool: Dataset) -> bool:
    return bool(match_ids(SimilarSets.load(file).neighbours, pool))


def _sets_from_file(pool: Dataset, config: SimilarConfig) -> SimilarSets:
    given = SimilarSets.load(config.file)
    ids = match_ids(chain(given.neighbours, *given.neighbours.values()), pool)
    kept: dict[str, list[str]] = {image: [] for image in pool.ids}
    for name in ids.keys() & given.neighbours.keys():
        kept[ids[name]] = [ids[other] for other in given.neighbours[name] if other in ids][
            : config.k
        ]
    if short := [image for image, others in kept.items() if len(others) < config.k]:
        raise DataError(
            f"{config.file} does not give {config.k} similar images of the same split for "
            f"{name_some(short)}. Use sets that cover {pool.source}, or a smaller k. Sets "
            "of the test split alone go in evaluation.similar.file."
        )
    return SimilarSets(kept, given.method)
