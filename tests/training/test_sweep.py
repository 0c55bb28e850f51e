import json
import os
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

import tellapart
from tellapart import ConfigError, DataError, OutputError
from tellapart.cli.main import app
from tellapart.core.config.recipe import Recipe, parse_overrides
from tellapart.core.config.stage_settings import settings_through
from tellapart.core.config.table import TABLES, Table
from tellapart.data import as_results, read_dataset
from tellapart.training.experiment import judge_of
from tellapart.training.job import opened_job
from tellapart.training.trainer import Stage
from tests.recipes import as_flags, quick

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

ROOT = Path(__file__).parents[2]
FILES = [*TABLES.iterdir(), *(ROOT / "benchmarks/papers/tables").iterdir()]
SETTINGS = quick(images_per_step=6) | {"stages.xe.epochs": 2, "decoding.beam": 1}
SETTINGS |= {"stages.rl.steps_per_epoch": 3, "model.width": 32, "model.encoder_layers": 0}
TABLE = """
extends = "transformer-scst"
metrics = ["cider", "ciderbtw", "r1"]
[rows.xe]
stages.rl.epochs = 0
[rows.scst]
published = { cider = 104.43 }
[rows."+ reward"]
against = "scst"
dcr.alpha_r = 4.0
"""


@pytest.fixture
def sweep(scenes, tmp_path, monkeypatch):
    """Gives the scores, and the stages that took steps."""
    trained, train = [], Stage._train
    monkeypatch.setattr(Stage, "_train", lambda s, o: (trained.append(s.name), train(s, o)))

    def run(text=TABLE, seeds=1, **settings):
        trained.clear()
        (table := tmp_path / "table.toml").write_text(text)
        settings = SETTINGS | settings
        scores = tellapart.sweep(
            scenes, tmp_path / "out", table=table, seeds=seeds, settings=settings
        )
        return scores, list(trained)

    return run


def test_rows_share_stages_and_only_what_changes_is_trained_again(sweep, tmp_path):
    first, trained = sweep()
    assert trained == ["xe", "rl", "rl"]
    again, trained = sweep()
    assert (again.to_dict(), trained) == (first.to_dict(), [])
    changed = TABLE.replace("4.0", "9.0").replace("rows.xe", "rows.renamed")
    assert sweep(changed)[1] == ["rl"]
    written = {path.stem for path in tmp_path.glob("out/captions/*")}
    assert written == {"renamed", "scst", "+ reward"}
    assert sweep(changed, seeds=2)[1] == ["xe", "rl", "rl"]


def test_a_row_is_what_run_trains_and_is_compared_with_its_own_baseline(sweep, scenes, tmp_path):
    scores, _ = sweep(seeds=2)
    settings = SETTINGS | {"dcr.alpha_r": 4.0}
    run = tellapart.run(
        scenes, tmp_path / "run", preset="transformer-scst", settings=settings, seeds=2
    )
    assert scores["+ reward"].by_seed["cider"] != scores["scst"].by_seed["cider"]
    for key in "cider", "ciderbtw", "r1":
        assert scores["+ reward"].by_seed[key] == run["distinctive"].by_seed[key]
        interval = run["distinctive"].difference_intervals[key]
        assert scores["+ reward"].difference_intervals[key] == pytest.approx(interval)
        assert scores["scst"].differences[key] == scores["scst"][key] - scores["xe"][key]
    assert [system.against for system in scores.systems] == ["", "", "scst"]
    assert scores["scst"].groups["paper"]["cider"] == 104.43
    with pytest.raises(OutputError, match="results of `run`"):
        tellapart.sweep(scenes, tmp_path / "run", table=tmp_path / "table.toml", settings=settings)


def test_self_retrieval_is_what_score_gives_with_the_model_as_judge(sweep, scenes, tmp_path):
    scores, _ = sweep(f"self_retrieval = 9\n{TABLE}")
    references = dict(list(read_dataset(scenes).split("test").references.items())[:9])
    (model,) = tmp_path.glob("out/rows/scst-*")
    captions = as_results(model / "captions-test.json")
    captions = {image: captions[image] for image in references}
    expected = tellapart.score(
        references, captions, metrics="recall", judge=str(model), images=scenes
    )
    assert scores["scst"].scores == pytest.approx(dict(expected))
    assert 0 < expected["r5"] < 100


def test_published_sets_of_the_test_split_alone_are_used(sweep, scenes, tmp_path):
    ids = read_dataset(scenes).split("test").ids
    sets = {image: [ids[place - step] for step in range(1, 6)] for place, image in enumerate(ids)}
    stems = {Path(image).stem: [Path(one).stem for one in own] for image, own in sets.items()}
    (file := tmp_path / "authors.json").write_text(json.dumps(stems))
    with pytest.raises(DataError, match=r"go in evaluation\.similar\.file"):
        sweep(**{"similar.file": str(file)})
    sweep(**{"evaluation.similar.file": str(file)})
    assert tellapart.SimilarSets.load(tmp_path / "out" / "similar.json").neighbours == sets


def test_a_row_is_trained_again_when_its_file_of_sets_changes(sweep, scenes, tmp_path):
    for by in "cider", "random":
        tellapart.find_similar(scenes, tmp_path / "sets.json", by=by, overwrite=True)
        assert "rl" in sweep(f"{TABLE}similar.file = '{tmp_path / 'sets.json'}'")[1]
    assert sweep(f"{TABLE}similar.file = '{tmp_path / 'sets.json'}'")[1] == []


def test_the_command_prints_the_papers_figures_beside_ours(scenes, tmp_path, command):
    (tmp_path / "table.toml").write_text(TABLE)
    arguments = scenes, "--table", tmp_path / "table.toml", "--out", tmp_path / "out"
    outcome = command("sweep", *arguments, *as_flags(quick()), "--format=latex")
    assert outcome.out.count(r"\toprule") == 1
    assert "104.4" in next(line for line in outcome.out.splitlines() if "scst (paper)" in line)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_no_two_rows_of_our_tables_are_the_same(file):
    rows = Table.load(file, {"stages.rl.epochs": 2, "stages.xe.images_per_step": 7}).rows
    configs = [row.recipe.fitted_to(6_000, [11] * 30_000) for row in rows.values()]
    assert len({config.model_dump_json() for config in configs}) == len(rows) > 1


def test_dcrs_first_table_has_the_presets_of_its_rows_names():
    for name, row in Table.load("dcr-1").rows.items():
        preset = Recipe.load(name).config()
        last = list(preset.active_stages)[-1]
        assert list(row.recipe.config().active_stages)[-1] == last
        assert settings_through(row.recipe.config(), last) == settings_through(preset, last)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "rows: Field required"),
        ("[rows.a]\ndcr.alpha = 1", r"row 'a': .*no setting dcr\.alpha"),
        ("[rows.'../a']", "also its file's"),
        ("[rows.a]\n[rows.A]", "also its file's"),
        ("[rows.a-seed-1]", "also its file's"),
        ("[rows.a]\nagainst = 'b'\n[rows.b]", "an earlier row"),
        ("[rows.a]\nfeatures.grid = 2", "all rows share features"),
        ("[rows.a]\npublished.cider = 'high'", r"rows\.a\.published\.cider"),
        ("rows = [", "not valid TOML"),
    ],
)
def test_a_faulty_table_is_refused_with_the_place(text, message, tmp_path):
    (tmp_path / "table.toml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        Table.load(tmp_path / "table.toml")


def test_the_slurm_script_gives_a_command_that_is_valid(tmp_path):
    (tmp_path / "srun").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "srun").chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", ROOT / "examples/slurm.sh"], cwd=tmp_path, env=path, check=True)
    words = (tmp_path / "runs" / "dcr-2.tex").read_text().splitlines()
    verb = get_command(app).commands["sweep"]
    given = verb.make_context("sweep", words[words.index("sweep") + 1 :]).params
    config = Table.load(given["table"], parse_overrides(given["overrides"])).base.config()
    assert config.features.file == str(tmp_path / "coco" / "trainval_36")


def test_the_listener_judges_the_pictures_of_the_tables_split(scenes, tmp_path):
    recipe = Recipe.load(overrides=SETTINGS)
    with opened_job(read_dataset(scenes), tmp_path, recipe, None, "cpu") as job:
        found = judge_of(job.data, job.data.dataset.split("val")).image_vectors()
        expected = job.data.listener(1).embed_images(job.data.features_of("val"))
    assert found.tolist() == expected.tolist()
