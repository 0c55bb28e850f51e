import json
from pathlib import Path

import pytest

from benchmarks.papers import paper_page, paper_tables
from benchmarks.papers.paper_rows import ROWS
from benchmarks.papers.paper_trials import SCALED_DOWN, words_by_frequency
from tellapart.core.config.recipe import Recipe
from tellapart.training.trainer import Stage
from tests.recipes import SMALL, as_flags


def config_of(row):
    recipe = Recipe.load(row.preset, overrides=SCALED_DOWN | row.settings)
    config = recipe.fitted_to(6_000, [11] * 30_000)  # Flickr8k's train split
    return config.as_baseline() if row.plain else config


def test_every_row_is_a_recipe_that_differs_from_all_others_on_its_split():
    assert len({(row.split, config_of(row).model_dump_json()) for row in ROWS.values()}) == len(
        ROWS
    )
    assert all(ROWS[row.baseline].split == row.split for row in ROWS.values() if row.baseline)


def test_over_seeds_a_row_differs_from_its_baseline_by_the_method_alone():
    pairs = [(row, ROWS[row.baseline]) for row in ROWS.values() if row.seeds > 1 and row.baseline]
    assert pairs
    for row, baseline in pairs:
        assert config_of(row).as_baseline() == config_of(baseline)


@pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")
def test_a_row_over_seeds_gives_the_mean_of_trainings_that_differ(scenes, tmp_path, capsys):
    settings = SMALL | {"fit_to_data": True, "stages.rl.epochs": 0}
    arguments = [str(scenes), "narrow-st", "--metrics=cider,ciderbtw,vocabulary"]
    paper_tables.main(
        [*arguments, *as_flags(settings), f"--work={tmp_path}", f"--results={tmp_path}"]
    )
    result = json.loads((tmp_path / "narrow-st.json").read_text())
    ciders = result["by_seed"]["cider"]
    assert len(set(ciders)) == 3
    assert result["scores"]["cider"] == pytest.approx(sum(ciders) / 3)
    assert f"| narrow-st | {ciders[0]:.1f}, {ciders[1]:.1f}, " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("interval", "verdict"), [((0.1, 2), "same"), ((-2, -0.1), "opposite"), ((-1, 2), "undecided")]
)
def test_a_difference_is_set_against_the_papers(interval, verdict):
    result = {"differences": {"cider": 0.5}, "difference_intervals": {"cider": interval}}
    assert paper_page.compared("fc-dcr", result, "cider").endswith(f"COCO +1.0: {verdict}")


@pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")
def test_a_finished_row_is_printed_and_not_trained_again(scenes, tmp_path, capsys, monkeypatch):
    settings = SMALL | {"fit_to_data": True, "stages.xe.epochs": 1, "stages.rl.epochs": 1}
    arguments = [str(scenes), "st-gd", "--metrics=cider,ciderbtw,r1", *as_flags(settings)]
    arguments += [f"--work={tmp_path / 'work'}", f"--results={tmp_path / 'results'}"]
    paper_tables.main(arguments)
    printed = capsys.readouterr().out
    assert "| st-gd |" in printed
    assert "COCO +0.9" in printed
    monkeypatch.setattr(Stage, "run", lambda _: pytest.fail("trained again"))
    paper_tables.main(arguments)
    assert capsys.readouterr().out == printed


def test_the_page_in_the_docs_is_what_the_stored_rows_give(tmp_path):
    root = Path(__file__).parents[1]
    measured = [path.stem for path in root.glob("benchmarks/results/*.json")]
    paper_tables.main(["no-data", *measured, "--work=none", f"--page={tmp_path / 'tables.md'}"])
    assert (tmp_path / "tables.md").read_text() == (root / "docs" / "tables.md").read_text()
    assert (tmp_path / paper_page.FIGURE).exists()


@pytest.mark.parametrize(("listed", "label"), [(70.0, "fc"), (70.4, "fc †")])
def test_a_difference_from_another_run_of_the_baseline_is_marked(listed, label):
    own = {"scores": {"cider": 71.5}, "differences": {"cider": 1.5}}
    results = {"fc": {"scores": {"cider": listed}}, "fc-dcr": own}
    assert paper_page.baseline_label("fc-dcr", results) == label


def test_words_are_counted_by_their_frequency():
    captions = ["a dog and a cat", "a dog", "birds"]
    frequencies, words = zip(*words_by_frequency(captions), strict=True)
    assert (frequencies, words) == ((1, 2, 3), (3, 1, 1))
