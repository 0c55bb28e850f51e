"""The extensions of docs/contributing.md, as a package and as a plugin outside src/."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart import ConfigError, ModelError
from tellapart.core.config.recipe import Recipe
from tellapart.core.registry import register
from tellapart.scoring.metrics.base import Metric
from tellapart.training.losses import objectives_of
from tellapart.training.objectives.context import Context
from tellapart.training.objectives.rewards import Generated, Reward
from tests import toys
from tests.recipes import as_flags, quick

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

PAGE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text("utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^(?:scores = |```)", PAGE, re.MULTILINE | re.DOTALL)
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "my-extension"
version = "1"
"""
SETTINGS = quick() | {
    "model.kind": "elman",
    "listener.kind": "strongest",
    "similar.by": "strongest",
    "rewards.brevity": {"weight": 1.0, "options": {"words": 2}},
    "evaluation.metrics": ["counting"],
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs `tellapart` in a process that has the package, whose module calls no `register`."""
    project, site = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("site")
    entry_points = re.search(r"```ini\n(.*?)```", PAGE, re.DOTALL)[1]
    (project / "pyproject.toml").write_text(PROJECT + entry_points)
    (project / "my_extension").mkdir()
    (project / "my_extension/__init__.py").write_text(re.sub("@register.*", "", "".join(BLOCKS)))
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, project], check=True)
    path = os.pathsep.join([str(site), *sys.path])

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "tellapart", *arguments],
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def finished(installed, scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    installed("run", scenes, "--out", out, *as_flags(SETTINGS))
    return out


@pytest.mark.slow
def test_an_installed_package_takes_part_in_a_whole_run(finished):
    scores = json.loads((finished / "scores.json").read_text())
    distinctive = scores["systems"][1]
    assert "judge:strongest" in scores["signature"]
    assert "counting" in distinctive["intervals"].keys() & distinctive["p_values"].keys()
    assert distinctive["name"] == "distinctive"


@pytest.mark.slow
def test_a_stored_model_opens_with_a_plugin_and_captions_as_it_did(finished, command, tmp_path):
    (tmp_path / "mine.py").write_text("".join(BLOCKS[2:]))  # it needs no metric and no reward
    data, out = finished / "dataset.jsonl", tmp_path / "again.json"
    arguments = ["--split=test", "--model", finished, "--out", out]
    assert command("caption", data, *arguments, "--plugin", tmp_path / "mine.py").code == 0
    assert out.read_text() == (finished / "captions" / "distinctive.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["elman", "planted:Elman", "planted"])
def test_a_model_folder_imports_nothing_and_names_what_is_absent(
    kind, finished, scenes, tmp_path, monkeypatch
):
    folder = shutil.copytree(finished / "models" / "distinctive", tmp_path / "model")
    (folder / "planted.py").write_text("raise SystemExit('imported')")
    description = folder / "model.json"
    description.write_text(description.read_text().replace('"elman"', json.dumps(kind)))
    monkeypatch.syspath_prepend(folder)
    with pytest.raises(ModelError, match=f"needs an extension.*captioner '{kind}'"):
        tellapart.caption(scenes / "scene-0001.png", folder)


def test_a_metric_from_a_module_in_the_working_folder(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("counts.py").write_text(BLOCKS[0])
    Path("refs.json").write_text('{"a": ["two mugs"], "b": ["a mug"]}')
    Path("res.json").write_text('{"a": "Two mugs.", "b": "A mug."}')
    arguments = ["score", "refs.json", "res.json", "--metrics=counting"]
    assert "no metric 'counting'" in command(*arguments).err
    assert re.search(r"Counts\nres +50.0", command(*arguments, "--plugin=counts").out)
    assert "Cannot import the plugin count:" in command(*arguments, "--plugin=count").err


def test_an_added_reward_trains_the_distinctive_model_and_never_the_baseline():
    exec(BLOCKS[1], {})
    brevity = {"weight": 0.5, "options": {"words": 1}}
    config = Recipe.load("fc-scst", overrides={"rewards.brevity": brevity}).config()
    corpus = toys.corpus([["a b"], ["c d"]])
    generated = Generated(np.array([0, 1]), [["a"], ["c", "d", "d"]], 8)
    baseline, distinctive = (
        objectives_of(own.stages["rl"], Context(own, corpus, None, None, None))[0][1].reward(
            generated
        )
        for own in (config.as_baseline(), config)
    )
    assert (distinctive - baseline).ravel() == pytest.approx([0, -1])


@pytest.mark.parametrize("name", ["cider", "My Metric", "a:b"])
def test_our_names_and_odd_ones_are_refused(name):
    with pytest.raises(ConfigError, match="cannot be named"):
        register(name)(type("Mine", (Metric,), {}))


def test_a_metric_or_reward_of_the_wrong_shape_is_named(scenes, tmp_path):
    register("short")(type("Short", (Metric,), {"values": lambda *_: [1.0]}))
    with pytest.raises(ConfigError, match="metric short must give a finite value for each"):
        tellapart.score([["a"], ["b"]], ["a", "b"], metrics="short")
    register("lone")(type("Lone", (Reward,), {"__call__": lambda *_: [1.0]}))
    with pytest.raises(ModelError, match="Lone must give a finite number for each"):
        tellapart.train(scenes, tmp_path, settings=quick() | {"rewards.lone.weight": 1.0})
