"""tests/stored holds a tiny sample of each format version. They are never written again."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import tellapart
from tellapart.core.config.schema import Config
from tellapart.core.config.stage_settings import settings_through
from tellapart.core.formats import RUN
from tellapart.data.images import load_image
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.features.encoders import load_encoder
from tellapart.models.features.images import Features, encode_images
from tellapart.models.features.store import FeatureStore, image_key
from tellapart.models.judges import LikelihoodJudge
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.data import digest
from tellapart.web.review.record import read_record
from tellapart.web.study.store import Study

CPU = torch.device("cpu")


def copied(version, tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).parent / "stored" / version, tmp_path / version)
    monkeypatch.setenv("TELLAPART_CACHE", str(folder / "cache"))
    return folder


@pytest.fixture
def v1(tmp_path, monkeypatch):
    return copied("v1", tmp_path, monkeypatch)


@pytest.fixture
def v2(tmp_path, monkeypatch):
    """Only the formats that changed."""
    return copied("v2", tmp_path, monkeypatch)


@pytest.mark.parametrize(("version", "likelihood"), [("v1", -15.0223), ("v2", -14.5383)])
def test_a_model_and_its_features_give_what_they_gave(version, likelihood, request):
    folder = request.getfixturevalue(version)
    model, picture = TrainedModel.load(folder / "model", CPU), folder / "picture.png"
    store = FeatureStore(model.encoder.store_folder)
    features = Features(model.encoder, store, {"picture": image_key(picture)}, CPU)
    assert LikelihoodJudge("v1", model, features).scores(["a red mug"]).item() == pytest.approx(
        likelihood, abs=1e-3
    )
    encoder = load_encoder(model.encoder, CPU)
    (fresh,) = encoder.features([encoder.pixels(load_image(picture))])
    assert fresh.regions == pytest.approx(store[image_key(picture)].regions, abs=1e-3)


@pytest.mark.parametrize(("version", "epochs"), [("v1", 25), ("v2", 3)])
def test_a_run_still_finds_its_checkpoint(version, epochs, request):
    work = request.getfixturevalue(version) / "model" / "work"
    run = RUN.read(work / "run.json")
    key = digest(run["data"], settings_through(Config.model_validate(run["config"]), "xe"))
    assert len(Checkpoint.load(work / f"xe-{key}.safetensors").curve) == epochs


def test_a_run_keeps_its_vocabulary(v2):
    assert RUN.read(v2 / "model/work/run.json")["vocabulary"] is None
    assert "mug" in RUN.read(Path(__file__).parent / "stored/v3/run.json")["vocabulary"]


def flip_a_bit(path, at=-9):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["model.safetensors", "listener.safetensors"])
def test_a_model_with_one_wrong_bit_is_refused(name, v2):
    flip_a_bit(v2 / "model" / name)
    with pytest.raises(tellapart.ModelError, match=f"damaged: {name} has changed"):
        TrainedModel.load(v2 / "model", CPU)


def test_a_changed_letter_in_a_models_vocabulary_is_noticed(v2, tmp_path):
    TrainedModel.load(v2 / "model", CPU).save(tmp_path / "saved")
    path = tmp_path / "saved" / "model.json"
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content, indent=4, sort_keys=True), newline="\r\n")
    assert "mug" in TrainedModel.load(path.parent, CPU).vocabulary.words
    path.write_text(path.read_text().replace('"mug"', '"rug"'))
    with pytest.raises(tellapart.ModelError, match=r"damaged: model\.json .* has changed"):
        TrainedModel.load(path.parent, CPU)


@pytest.mark.parametrize("in_the_header", [False, True])
def test_a_checkpoint_with_one_wrong_bit_is_not_used(in_the_header, v2):
    (path,) = v2.glob("model/work/*.safetensors")
    flip_a_bit(path, path.read_bytes().index(b'step\\": ') + 8 if in_the_header else -9)
    with pytest.warns(tellapart.TellapartWarning, match="is damaged"):
        assert Checkpoint.load(path).step == 0


def test_a_shard_with_one_wrong_bit_is_encoded_again_when_first_used(v2):
    encoder, picture = TrainedModel.load(v2 / "model", CPU).encoder, {"it": v2 / "picture.png"}
    right = encode_images(picture, encoder, CPU).batch([0]).regions.clone()
    flip_a_bit(next(encoder.store_folder.iterdir()))
    assert "another key" not in FeatureStore(encoder.store_folder)  # and no warning
    with pytest.warns(tellapart.TellapartWarning, match="is damaged"):
        again = encode_images(picture, encoder, CPU)
    assert again.batch([0]).regions == pytest.approx(right, abs=1e-3)
    assert image_key(picture["it"]) in FeatureStore(encoder.store_folder)


def test_sets_and_idf(v1):
    assert tellapart.SimilarSets.load(v1 / "similar.json").neighbours["c"] == ["a"]
    references = {"a": ["a red mug", "a mug"], "b": ["a blue mug"], "c": ["a red vase"]}
    assert tellapart.IdfTable.load(v1 / "idf.json").digest == tellapart.idf_table(references).digest


def test_a_study_keeps_its_simulated_answers(v1, command):
    assert len(Study(v1 / "study.sqlite").answers()) == 4
    assert command("study", "results", v1 / "study.sqlite").out.startswith("4 of 4 trials")


def test_a_reviews_record(v1):
    states = {"A red mug.": "approved", "mug, red, “café”": "edited"}
    assert read_record({"it": v1 / "picture.png"}) == {"it": states}
