"""A folder with every file that the docs' examples name, and models that need no hub."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart.api import train
from tellapart.core.config import CAPTION_MODEL, CHECKER, SMOLVLM
from tellapart.core.config.recipe import Recipe
from tellapart.data import read_dataset
from tellapart.data.spreadsheet import csv_text
from tellapart.models.pretrained.hub import ModelRef
from tests.chat_server import chat_server
from tests.recipes import SMALL

TINY = {key: SMALL[key] for key in ("listener", "model", "text.min_count")}
RESULTS = ["a", "b", "baseline", "mine", "results", "outputs/tda_csgd", "outputs/updown_xe"]


@pytest.fixture(scope="module")
def tiny_world(tiny):
    """Hub ids lead to tiny random models, and each recipe trains for a few steps."""
    find, load = ModelRef.find, Recipe.load

    def find_tiny(name):
        family = {CAPTION_MODEL: "idefics3", SMOLVLM: "idefics3", CHECKER: "blip_vqa"}
        return find(name if Path(name).is_dir() else tiny(family.get(name, "siglip")))

    def load_tiny(preset=None, file=None, overrides=None):
        stage = {"epochs": 1, "images_per_step": 24, "captions_per_image": 2}
        stages = {f"stages.{name}": stage for name in load(preset, file).config().stages}
        return load(preset, file, TINY | stages | dict(overrides or {}))

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", tellapart.TellapartWarning)  # such models babble
        patch.setattr(ModelRef, "find", find_tiny)
        patch.setattr(Recipe, "load", load_tiny)
        patch.setattr(train, "IMAGES", 72)
        yield


@pytest.fixture(scope="module")
def named_files(tiny_world, scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    dataset = read_dataset(scenes)
    _write_datasets(folder, scenes, dataset)
    _write_captions(folder, dataset.split("test"))
    (folder / "recipe.toml").write_text(tellapart.preset_toml("default"))
    tellapart.train(scenes, folder / "models" / "a")
    for name in "models/b", "runs/flickr8k":
        shutil.copytree(folder / "models" / "a", folder / name)
    for name in "similar.json", "similar_test.json":
        tellapart.find_similar(scenes, folder / name, by="cider", split="test")
    systems = [folder / "a.json", folder / "b.json"]
    tellapart.create_study(scenes, systems, folder / "study.sqlite")
    return folder


@pytest.fixture
def workspace(named_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(named_files, tmp_path / "workspace"))


@pytest.fixture(scope="module")
def mock_endpoint():
    """Stands in for each address in the docs, at which the reader may have a real server."""
    with chat_server() as server:
        yield server.url


def _write_datasets(folder, scenes, dataset):
    for name in "flickr8k", "data", "coco":
        shutil.copytree(scenes, folder / name)
    for name in "photos", "test2014", "bottom-up":
        (folder / name).mkdir()
    for example in dataset.split("test").examples:
        for place in "photos", "test2014", "photo.jpg":
            shutil.copy(scenes / example.id, folder / place)
    random = np.random.default_rng(0)
    for example in dataset.examples:
        np.savez(folder / "bottom-up" / Path(example.id).stem, feat=random.random((3, 8)))
    rows = [{"file_name": e.id, "split": e.split, "captions": e.captions} for e in dataset.examples]
    for name in "dataset", "dataset_coco", "captions":
        (folder / f"{name}.json").write_text(json.dumps(rows))
    cells = [(f"data/{e.id}", text) for e in dataset.examples for text in e.captions]
    titles = [(name, "A mug") for name in dataset.split("test").ids]
    (folder / "titles.csv").write_text(csv_text([("file_name", "title"), *titles]))
    products = [("A mug", name, "") for name in dataset.split("test").ids]
    (folder / "products.csv").write_text(csv_text([("title", "image", "alt"), *products]))
    (folder / "corrected.csv").write_text(csv_text([("file_name", "text"), *titles]))
    (folder / "captions.csv").write_text(csv_text([("image", "caption"), *cells]))


def _write_captions(folder, test):
    first = test.examples[0]
    images = [{"id": row, "file_name": name} for row, name in enumerate(test.ids)]
    files = {
        "references": test.references,
        "karpathy_test": test.references,
        "one_image": {first.id: first.captions},
        "one_result": {first.id: first.captions[0]},
        "instances_val2014": {image: ["vase"] for image in test.ids},
        "image_info_test2014": {"images": images},
    }
    for row, name in enumerate(RESULTS):
        files[name] = {e.id: e.captions[row % len(e.captions)] for e in test.examples}
    (folder / "outputs").mkdir()
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
