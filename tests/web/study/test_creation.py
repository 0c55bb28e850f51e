"""All raters here are simulated."""

import json
import random
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tellapart.api.score import score
from tellapart.api.study import create_study, study_results
from tellapart.core.errors import TellapartWarning
from tellapart.web.study.store import Study
from tests.web.report.material import make_material


@pytest.fixture
def material(tmp_path):
    return make_material(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "study.sqlite"


def answer_at_random(study):
    rng = random.Random(0)
    for participant in range(1, study.plan.participants + 1):
        for position in range(1, study.progress(participant)[1] + 1):
            trial = study.trial(participant, position)
            study.record(trial, [rng.choice(scale) for scale in trial.scales])


def test_from_results_to_tables(material, out, command):
    options = ["--out", out, "--sample", 4, "--participants", 2]
    assert command("study", "create", *material.arguments, *options).code == 0
    study = Study(out)
    scores = score(material.data, material.results, similar=material.similar, per_image=True)
    assert len(study.items) == 4
    for image, item in study.items.items():
        assert item.look_alike == material.neighbours[image][0]
        assert item.captions["bland"] == material.systems["bland"][image].capitalize()
        assert study.measures["ciderbtw"]["bland"][image] == pytest.approx(
            scores["bland"].per_image[image]["ciderbtw"]
        )
        assert b"a private remark" in (material.data / image).read_bytes()
        assert b"a private remark" not in study.picture(image)
    answer_at_random(study)
    assert command("study", "results", out).out.startswith("32 of 32 trials answered, by 2")
    tables = json.loads(command("study", "results", out, "--format", "json").out)["tables"]
    assert list(tables) == ["retrieval", "choice", "rating", "comparison", "correlation"]
    assert command("study", "results", out, "--format", "csv").out.count("\n") == 1 + 8 * 8


def test_the_seed_decides_the_images(material, out):
    def images(seed):
        create_study(material.data, material.results[0], out, sample=4, seed=seed, overwrite=True)
        return list(Study(out).items)

    assert images(1) == images(1) != images(2)
    assert Study(out).plan.protocols == ("retrieval", "rating")  # all that one system allows


def test_listener_ranks_count_ties_against_the_caption(material, out, monkeypatch):
    def open_judge(name, dataset, _device):
        def scores(captions):
            return np.array(
                [
                    [c.lower() in map(str.lower, e.captions) for e in dataset.examples]
                    for c in captions
                ],
                float,
            )

        return SimpleNamespace(name=name, scores=scores)

    judges = SimpleNamespace(open_judge=open_judge)
    monkeypatch.setitem(sys.modules, "tellapart.models.judges", judges)
    create_study(
        material.data, material.results, out, protocols="comparison", participants=1, judge="fake"
    )
    study = Study(out)
    bland, exact = study.measures["listener_rank"].values()
    assert set(bland.values()) == {7}
    assert exact == dict.fromkeys(material.references, 1) | {"red-dog.jpg": 14}
    answer_at_random(study)
    rows = study_results(out).tables["correlation"]
    assert [row["metric"] for row in rows] == ["ciderbtw", "listener_rank"]


def test_damaged_images_and_exact_copies_are_passed_over(material, out):
    (material.data / "blue-dog.jpg").write_text("damaged")
    shutil.copy(material.data / "red-train.jpg", material.data / "blue-train.jpg")
    with pytest.warns(TellapartWarning, match=r"blue-dog\.jpg"):
        create_study(material.data, material.results, out, similar=material.similar)
    items = Study(out).items
    assert "blue-dog.jpg" not in items
    assert items["green-dog.jpg"].look_alike == "red-dog.jpg"
    assert items["blue-train.jpg"].look_alike == material.neighbours["blue-train.jpg"][1]


def test_a_study_needs_images(material, out, command):
    for image in material.data.glob("*.jpg"):
        image.unlink()
    outcome = command("study", "create", *material.arguments, "--out", out)
    assert outcome.code == 2
    assert "--images" in outcome.err
    assert not out.exists()


def test_answers_are_never_overwritten(material, out, command):
    create = ["study", "create", *material.arguments, "--out", out]
    assert [command(*create).code, command(*create).code] == [0, 2]
    assert command(*create, "--overwrite").code == 0
    study = Study(out)
    study.record(study.trial(1, 1), [0])
    assert "holds people's answers" in command(*create, "--overwrite").err
    assert study_results(out).answered == 1


@pytest.mark.parametrize("damage", [lambda old: old[:5000], lambda old: bytes(4096) + old[4096:]])
def test_a_damaged_study_is_never_overwritten(damage, material, out, command):
    create = ["study", "create", *material.arguments, "--out", out, "--overwrite"]
    assert command(*create).code == 0
    out.write_bytes(damaged := damage(out.read_bytes()))
    assert "is damaged and may hold some" in command(*create).err
    assert out.read_bytes() == damaged
