import json
import shutil

import numpy as np
import pytest

import tellapart
from tellapart import ConfigError, ModelError, TellapartWarning
from tellapart.training import trainer
from tests.recipes import as_flags, quick

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

SETTINGS = quick(images_per_step=24) | {"seed": 4}
STEPS_A_SEED = 3 * 2  # the two models share one of their two stages


@pytest.fixture(scope="module")
def one(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("one")
    tellapart.run(scenes, out, settings=SETTINGS)
    return out


@pytest.fixture(scope="module")
def three(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("three")
    tellapart.run(scenes, out, settings=SETTINGS, seeds=3)
    return out


def files_of(out, *kinds):
    kinds = kinds or ("models/*/*", "captions/*", "*.json*", "work/similar-*")
    return {path.relative_to(out): path.read_bytes() for kind in kinds for path in out.glob(kind)}


def test_seeds_share_all_but_the_captioners(one, three):
    shared = "dataset.jsonl", "similar.json", "work/similar-*"
    assert files_of(three, *shared) == files_of(one, *shared)
    assert len(set(files_of(three, "models/*/listener.safetensors").values())) == 1
    assert len(set(files_of(three, "models/*/model.safetensors").values())) == 6
    first = "models/*/model.*", "captions/*"
    assert files_of(one, *first).items() < files_of(three, *first).items()
    assert "seed" not in json.dumps(json.loads((one / "scores.json").read_text())["systems"])


def test_the_means_of_the_saved_captions_are_stored_printed_and_shown(three, scenes, command):
    outcome = command("run", scenes, "--out", three, "--seeds=3", *as_flags(SETTINGS))
    stored = {s["name"]: s for s in json.loads((three / "scores.json").read_text())["systems"]}
    page = " ".join((three / "report.html").read_text().split())
    for name in "baseline", "distinctive", "distinctive-plain", "baseline-before-rl":
        files = [three / "captions" / f"{name}{end}.json" for end in ("", "-seed-5", "-seed-6")]
        ciders = [one["cider"] for one in tellapart.score(scenes, files, split="test").systems]
        assert stored[name]["by_seed"]["cider"] == pytest.approx(ciders)
        assert stored[name]["scores"]["cider"] == pytest.approx(np.mean(ciders))
        interval = "[{:.1f}, {:.1f}]".format(*stored[name]["intervals"]["cider"])
        assert interval in outcome.out
        assert f"<b>{np.mean(ciders):.1f}</b> <small>{interval.replace('-', '−')}" in page
        assert "by seed: {:.1f}, {:.1f}, {:.1f}".format(*ciders) in page
    assert "Means of 3 seeds" in outcome.out
    assert "over both the seeds and the images" in page


def test_each_model_has_its_own_curve_and_its_own_score_on_its_card(three, scenes):
    models = sorted(path.name for path in three.glob("models/*"))
    assert sorted(path.name for path in three.glob("tensorboard/*")) == models
    assert len(models) == 6
    for name in models:
        cider = tellapart.score(scenes, three / "captions" / f"{name}.json", split="test")["cider"]
        assert f"| CIDEr | {cider:.1f} |" in (three / "models" / name / "README.md").read_text()


def test_seeds_are_added_to_a_run_also_with_a_stop_between(
    one, three, scenes, tmp_path, monkeypatch
):
    out, step, calls = shutil.copytree(one, tmp_path / "run"), trainer.Stage._step, []

    def stopping(self, objectives):
        calls.append(None)
        if len(calls) == STEPS_A_SEED + 2:
            raise KeyboardInterrupt
        step(self, objectives)

    monkeypatch.setattr(trainer.Stage, "_step", stopping)
    with pytest.raises(KeyboardInterrupt):
        tellapart.run(scenes, out, settings=SETTINGS, seeds=3)
    tellapart.run(scenes, out, settings=SETTINGS, seeds=3)
    assert len(calls) == 2 * STEPS_A_SEED + 1
    assert files_of(out) == files_of(three)
    with pytest.warns(TellapartWarning, match="holds more seeds than the 1"):
        tellapart.run(scenes, out, settings=SETTINGS)
    assert files_of(out, "scores.json") == files_of(one, "scores.json")


def test_a_seed_that_diverges_leaves_the_run_usable(one, scenes, tmp_path, monkeypatch):
    out = shutil.copytree(one, tmp_path / "run")
    monkeypatch.setattr(trainer, "backpropagate", lambda *_: float("nan"))
    with pytest.raises(ModelError, match=r"baseline-seed-5, xe: .* another --out"):
        tellapart.run(scenes, out, settings=SETTINGS, seeds=2)
    tellapart.run(scenes, out, settings=SETTINGS)
    assert files_of(out) == files_of(one)


@pytest.mark.parametrize("seeds", [0, -1, 1234, 2.5, "3", [1, 2], True])
def test_a_wrong_number_of_seeds_is_refused_at_once(seeds, tmp_path):
    with pytest.raises(ConfigError, match="how many times to train"):
        tellapart.run("no such data", tmp_path, seeds=seeds)
