"""tests/stored holds a tiny sample of each format version. They are never written again."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import tellapart
from tellapart.captioners.folder import TrainedModel
from tellapart.config.effects import settings_through
from tellapart.config.schema import Config
from tellapart.data.images import load_image
from tellapart.features.encoders import load_encoder
from tellapart.features.images import Features
from tellapart.features.store import FeatureStore, image_key
from tellapart.judges import LikelihoodJudge
from tellapart.study.store import Study
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.data import digest

CPU = torch.device("cpu")


@pytest.fixture
def v1(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "v1", tmp_path / "v1")
    monkeypatch.setenv("TELLAPART_CACHE", str(folder / "cache"))
    return folder


def test_a_model_and_its_features_give_what_they_gave(v1):
    model, picture = TrainedModel.load(v1 / "model", CPU), v1 / "picture.png"
    store = FeatureStore(model.encoder.store_folder)
    features = Features(model.encoder, store, {"picture": image_key(picture)}, CPU)
    assert LikelihoodJudge("v1", model, features).scores(["a red mug"]).item() == pytest.approx(
        -15.0223, abs=1e-3
    )
    encoder = load_encoder(model.encoder, CPU)
    (fresh,) = encoder.features([encoder.pixels(load_image(picture))])
    assert fresh.regions == pytest.approx(store[image_key(picture)].regions, abs=1e-3)


def test_a_run_still_finds_its_checkpoint(v1):
    work = v1 / "model" / "work"
    run = json.loads((work / "run.json").read_text())
    key = digest(run["data"], settings_through(Config.model_validate(run["config"]), "xe"))
    assert len(Checkpoint.load(work / f"xe-{key}.safetensors").curve) == 25


def test_sets_and_idf(v1):
    assert tellapart.SimilarSets.load(v1 / "similar.json").neighbours["c"] == ["a"]
    references = {"a": ["a red mug", "a mug"], "b": ["a blue mug"], "c": ["a red vase"]}
    assert tellapart.IdfTable.load(v1 / "idf.json").digest == tellapart.idf_table(references).digest


def test_a_study_keeps_its_simulated_answers(v1, command):
    assert len(Study(v1 / "study.sqlite").answers()) == 4
    assert command("study", "results", v1 / "study.sqlite").out.startswith("4 of 4 trials")
