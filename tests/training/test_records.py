"""What training leaves for people to read: event files and model cards."""

import json
import re
import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tellapart
from tellapart import ModelError
from tellapart.core.config.recipe import Recipe
from tellapart.training import trainer
from tellapart.training.checkpoint import Checkpoint
from tests.recipes import quick

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

SETTINGS = quick(epochs=2, images_per_step=24)


@pytest.fixture(scope="module")
def model(scenes, tmp_path_factory):
    data = shutil.copytree(scenes, tmp_path_factory.mktemp("data") / "[a](b) <img>")
    return tellapart.train(data, tmp_path_factory.mktemp("model"), settings=SETTINGS)


def points(reader):
    return {
        tag: [(event.step, event.value) for event in reader.Reload().Scalars(tag)]
        for tag in reader.Reload().Tags()["scalars"]
    }


def reader_of(out, name="model"):
    return EventAccumulator(str(out / "tensorboard" / name))


def test_tensorboard_reads_each_epoch_of_the_checkpoints(model):
    xe, rl = (Checkpoint.load(*model.glob(f"work/{s}-*.safetensors")).curve for s in ("xe", "rl"))

    def expected(rows, key, steps):
        return [(step, pytest.approx(row[key])) for step, row in zip(steps, rows, strict=True)]

    assert points(reader_of(model)) == {
        "loss/xe": expected(xe, "loss", [2, 4]),
        "loss/rl": expected(rl, "loss", [6, 8]),
        "validation/cider": expected(xe + rl, "cider", [2, 4, 6, 8]),
        "validation/ciderbtw": expected(xe + rl, "ciderbtw", [2, 4, 6, 8]),
    }


def test_an_open_tensorboard_follows_a_job_through_a_stop(model, scenes, tmp_path, monkeypatch):
    step, seen, reader = trainer.Stage._step, [], reader_of(tmp_path)

    def watching(self, objectives):
        seen.append(len(points(reader)["validation/cider"]) if len(seen) > 1 else 0)
        if len(seen) == 6:
            raise KeyboardInterrupt
        step(self, objectives)

    monkeypatch.setattr(trainer.Stage, "_step", watching)
    with pytest.raises(KeyboardInterrupt):
        tellapart.train(scenes, tmp_path, settings=SETTINGS)
    tellapart.train(scenes, tmp_path, settings=SETTINGS)
    assert seen == [0, 0, 1, 1, 2, 2, 2, 3, 3]
    assert points(reader) == points(reader_of(tmp_path)) == points(reader_of(model))


def test_settings_that_were_given_up_leave_no_points(model, scenes, tmp_path):
    wild = {"stages.xe.epochs": 5, "stages.rl.learning_rate": 1e30}
    with pytest.raises(ModelError):
        tellapart.train(scenes, tmp_path, settings=SETTINGS | wild)
    assert len(points(reader_of(tmp_path))["loss/xe"]) == 5
    tellapart.train(scenes, tmp_path, settings=SETTINGS)
    assert points(reader_of(tmp_path)) == points(reader_of(model))


def test_the_card_has_the_data_the_saved_models_score_and_its_recipe(model, scenes, tmp_path):
    card = (model / "README.md").read_text()
    stored = json.loads((model / "model.json").read_text())
    assert r"From \[a\](b) \<img\>." in card
    assert "| train | 48 | 240 |" in card
    assert f"It knows {len(stored['vocabulary'])} words" in card
    unguided = SETTINGS | {"decoding.guide": 0}
    unguided = tellapart.train(scenes, tmp_path / "unguided", settings=unguided)
    captions = tellapart.caption(scenes, unguided, split="val", distinct=0)
    assert f"CIDEr is {tellapart.score(scenes, captions, split='val')['cider']:.1f} " in card
    (tmp_path / "recipe.toml").write_text(re.search(r"```toml\n(.*)```", card, re.DOTALL)[1])
    assert Recipe.load(file=tmp_path / "recipe.toml").config().model_dump() == stored["config"]


def test_an_edited_card_is_kept(model, scenes, tmp_path):
    out = shutil.copytree(model, tmp_path / "model")
    (out / "README.md").write_text("Mine.")
    tellapart.train(scenes, out, settings=SETTINGS)
    assert (out / "README.md").read_text() == "Mine."
