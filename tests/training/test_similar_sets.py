import numpy as np
import pytest
import torch

import tellapart
from tellapart.core.config.recipe import Recipe
from tellapart.core.config.schema import SimilarConfig
from tellapart.core.registry import LISTENERS
from tellapart.data import read_dataset
from tellapart.models.listeners.similarity import feature_closeness
from tellapart.text.tokenizer import tokenize_all
from tellapart.training import similar_sets
from tellapart.training.data import captioned, prepare
from tests.recipes import quick


@pytest.fixture(scope="module")
def materials(scenes):
    listener = {"word_width": 16, "width": 32, "epochs": 12, "learning_rate": 0.02}
    recipe = Recipe.load(overrides=quick() | {"listener": listener | {"captions_per_step": 48}})
    return prepare(
        captioned(read_dataset(scenes), None, recipe.config()), recipe, torch.device("cpu")
    )


def top_others(scores, ids, k):
    ranked = [
        [j for j in np.argsort(-row, kind="stable") if j != i] for i, row in enumerate(scores)
    ]
    return {image: [ids[j] for j in others[:k]] for image, others in zip(ids, ranked, strict=True)}


def best_caption_matrix(listener, materials, split):
    images = materials.features_of(split)
    batch = images.batch(range(len(images)))
    examples = materials.dataset.split(split).examples
    return np.stack([listener(batch, tokenize_all(e.captions)).amax(1) for e in examples], axis=1)


@pytest.mark.parametrize("kind", ["vsepp", "scan"])
def test_a_trained_listener_finds_the_image_of_a_caption(kind, materials):
    scores = best_caption_matrix(materials.trained(LISTENERS[kind]), materials, "train")
    assert np.mean(scores.argmax(1) == np.arange(48)) > 10 / 48  # ten times chance


@pytest.mark.parametrize("kind", ["vsepp", "scan"])
def test_listener_sets_are_equation_1(kind, materials):
    pool = materials.dataset.split("test")
    scores = best_caption_matrix(materials.trained(LISTENERS[kind]), materials, "test")
    built = similar_sets.build_sets(pool, SimilarConfig(by=kind, k=3), materials)
    for row, image in enumerate(pool.ids):
        chosen = [scores[row, pool.ids.index(other)] for other in built.neighbours[image]]
        assert chosen == pytest.approx(sorted(np.delete(scores[row], row))[:-4:-1], abs=1e-5)


def test_scan_chooses_within_the_shortlist(materials, monkeypatch):
    monkeypatch.setattr(similar_sets, "SHORTLIST", 6)
    pool = materials.dataset.split("train")
    shortlists = similar_sets.build_sets(pool, SimilarConfig(k=6), materials).neighbours
    built = similar_sets.build_sets(pool, SimilarConfig(by="scan", k=3), materials).neighbours
    assert all(set(built[image]) < set(shortlists[image]) for image in pool.ids)
    assert any(built[image] != shortlists[image][:3] for image in pool.ids)


def test_image_sets_use_the_cosine_and_the_hardest_image_the_distance(materials):
    pool, features = materials.dataset.split("val"), materials.features_of("val")
    pooled = features.batch(range(12)).pooled.numpy()
    unit = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
    built = similar_sets.build_sets(pool, SimilarConfig(by="image", k=3), materials)
    assert built.neighbours == top_others(unit @ unit.T, pool.ids, 3)
    distances = np.linalg.norm(pooled[2:5, None] - pooled, axis=-1)
    assert feature_closeness(features)(slice(2, 5)) == pytest.approx(-distances, abs=1e-3)


@pytest.mark.parametrize("by", ["vsepp", "scan", "image", "cider", "random"])
@pytest.mark.slow
def test_the_command_keeps_each_set_within_its_split(by, scenes, tmp_path, command):
    out = tmp_path / "sets.json"
    outcome = command("similar", scenes, "--by", by, "-k", 2, "--encoder", "builtin", "--out", out)
    assert outcome.code == 0, outcome.err
    split_of = {example.id: example.split for example in read_dataset(scenes).examples}
    sets = tellapart.SimilarSets.load(out)
    assert (sets.method, sets.k, set(sets.neighbours)) == (by, 2, set(split_of))
    assert all(split_of[i] == split_of[j] for i in split_of for j in sets.neighbours[i])


def test_an_unknown_similarity_lists_the_known_ones(scenes, tmp_path, command):
    outcome = command("similar", scenes, "--by", "vilbert", "--out", tmp_path / "sets.json")
    assert outcome.code == 2
    assert "vsepp, scan, clip" in outcome.err
