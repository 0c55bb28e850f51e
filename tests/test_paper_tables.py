import pytest

from benchmarks import paper_tables
from benchmarks.paper_rows import ROWS
from tellapart.config.recipe import Recipe
from tellapart.training.trainer import Stage
from tests.recipes import SMALL, as_flags


def test_every_row_is_a_recipe_that_differs_from_all_others():
    configs = set()
    for row in ROWS.values():
        config = Recipe.load(row.preset, overrides=row.settings).config()
        configs.add((config.as_baseline() if row.plain else config).model_dump_json())
        assert row.baseline is None or ROWS[row.baseline].baseline is None
    assert len(configs) == len(ROWS)


@pytest.mark.parametrize(
    ("interval", "verdict"), [((0.1, 2), "same"), ((-2, -0.1), "opposite"), ((-1, 2), "undecided")]
)
def test_a_difference_is_set_against_the_papers(interval, verdict):
    result = {"differences": {"cider": 0.5}, "difference_intervals": {"cider": interval}}
    assert paper_tables.compared("fc-dcr", result, "cider").endswith(f"COCO +1.0: {verdict}")


@pytest.mark.filterwarnings("ignore::tellapart.errors.TellapartWarning")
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
