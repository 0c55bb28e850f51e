"""Similar sets by the settings of a recipe, with the listeners that those need."""

from tellapart.config.schema import SimilarConfig
from tellapart.data import Dataset
from tellapart.errors import DataError, name_some
from tellapart.features.datasets import features_of_all
from tellapart.listeners.base import JointSpace, Listener, listener_named
from tellapart.listeners.clip import ClipLike
from tellapart.listeners.similarity import (
    best_caption_scores,
    feature_cosines,
    shortlisted_caption_scores,
)
from tellapart.registry import LISTENERS
from tellapart.similar import SimilarSets, at_random, by_cider, nearest
from tellapart.text.tokenizer import tokenize_all
from tellapart.training.data import TrainingData

SHORTLIST = 50


def build_sets(pool: Dataset, config: SimilarConfig, data: TrainingData) -> SimilarSets:
    if config.file:
        return _sets_from_file(pool, config)
    if config.by in ("cider", "random"):
        return sets_from_text(pool, config, data.config.seed)
    features, captions = data.features.select(pool.ids), [e.captions for e in pool.examples]
    if config.by == "image":
        return nearest(pool.ids, feature_cosines(features), config.k, config.by)
    listener: JointSpace
    pairwise = config.by != "clip" and not issubclass(LISTENERS[config.by], Listener)
    if config.by == "clip":
        grid, precision = data.config.features.grid, data.config.precision
        listener = ClipLike(config.clip, grid, features.device, precision)
        features = features_of_all(pool, listener.encoder, features.device)
    else:
        listener = data.listener() if pairwise else data.trained(listener_named(config.by))
    scores = best_caption_scores(listener, features, captions)
    if pairwise:  # too slow for all pairs, so the model's own listener shortlists
        size = min(max(SHORTLIST, config.k), len(pool) - 1)
        shortlist = nearest(pool.ids, scores, size, config.by).rows(pool.ids)
        scores = shortlisted_caption_scores(
            data.trained(LISTENERS[config.by]), features, captions, shortlist
        )
    return nearest(pool.ids, scores, config.k, config.by)


def sets_from_text(pool: Dataset, config: SimilarConfig, seed: int) -> SimilarSets:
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
