import pytest

import tellapart
from tellapart import ConfigError
from tellapart.core.config.recipe import Recipe, parse_overrides
from tellapart.core.config.schema import StageConfig
from tellapart.core.config.stage_settings import idle_settings, settings_through
from tellapart.training.trainer import learning_rate


def fitted(recipe, images, words=10):
    return recipe.fitted_to(images, [words] * 5 * images)


def test_the_papers_rows_all_have_a_preset():
    dcr = [m + r for m in ("fc", "att2in", "updown", "transformer") for r in ("", "-scst")]
    csgd = [m + r for m in ("st", "tda") for r in ("", "-cs", "-gd", "-cs-gd")]
    ours = ["default", "dcr-gd", "demo", "smolvlm"]
    assert set(tellapart.presets()) == {*dcr, *(f"{n}-dcr" for n in dcr), *csgd, *ours}
    for name in dcr:
        assert Recipe.load(f"{name}-dcr").config().as_baseline() == Recipe.load(name).config()


@pytest.mark.parametrize("name", tellapart.presets())
def test_a_printed_preset_reads_back_the_same_and_has_no_idle_setting(name, tmp_path, command):
    (path := tmp_path / "recipe.toml").write_text(command("presets", name).out)
    config = fitted(Recipe.load(name), 6000, 17)
    assert fitted(Recipe.load(file=path), 300) == config
    assert list(idle_settings(config, 6000, 30000)) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_extends_a_preset_and_overrides_win(encoding, tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text(
        'extends = "tda"\r\nseed = 3\r\n[model]\r\nwidth = 64\r\n', encoding, newline=""
    )
    config = Recipe.load(
        file=path, overrides=parse_overrides(["seed=4", "similar.by=cider"])
    ).config()
    assert (config.model.kind, config.model.width) == ("updown", 64)
    assert (config.seed, config.similar.by) == (4, "cider")


def test_the_default_recipe_grows_with_the_data():
    small, medium, large = (fitted(Recipe.load(), images) for images in (160, 6000, 113_287))
    assert small.model.width < medium.model.width < large.model.width
    assert small.text.min_count < medium.text.min_count
    assert small.stages["xe"].epochs > medium.stages["xe"].epochs
    assert fitted(Recipe.load(), 160, words=30).text.max_words == 31


def test_one_switch_scales_a_preset_down_but_not_what_the_user_set():
    assert fitted(Recipe.load("updown"), 6000).model.width == 1000
    config = fitted(
        Recipe.load("updown", overrides={"fit_to_data": True, "text.max_words": 9}), 6000
    )
    assert (config.model.kind, config.model.width, config.text.max_words) == ("updown", 256, 9)


def test_an_lstm_is_regularised_only_when_it_is_fitted_to_small_data():
    scaled = Recipe.load("tda", overrides={"fit_to_data": True})
    for config, expected in [
        (fitted(scaled, 6000), (True, 0.1, 0)),
        (fitted(scaled, 113_287), (False, 0, 0)),
        (fitted(Recipe.load("tda"), 6000), (False, 0, 0)),
    ]:
        decays = (stage.weight_decay for stage in config.stages.values())
        assert (config.model.tied_words, *decays) == expected


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("model.widht=3", "did you mean model.width"),
        ("alpha_r=0.3", "did you mean dcr.alpha_r"),
        ("model.width=wide", "model.width is 'wide', but input should be a valid integer"),
        ("model.width=30", "multiple of heads"),
        ("dcr.alpha_w=2", "negative weight"),
        ("dcr.alpha_r=nan", "finite"),
        ("stages.xe.alpha_l=2", "less than or equal to 1"),
        ("stages.rl.captions_per_image=1", "2 or more"),
        ("stages.ex.epochs=3", "no stage ex"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(ConfigError, match=message):
        Recipe.load(overrides=parse_overrides([assignment]))


@pytest.mark.parametrize(
    ("preset", "overrides", "captions", "message"),
    [
        ("fc-scst-dcr", {"stages.xe.epochs": 0}, 500, "dcr.long_tail does nothing"),
        ("fc", {"csgd.r_h": 1}, 500, "csgd.r_h does nothing"),
        ("fc-dcr", {}, 100, "one caption an image"),
        ("st-cs", {"csgd.phrase_threshold": 5}, 500, "100 training images"),
        ("st", {"csgd.r_cs": 1}, 500, "repeat rare words"),
        ("fc", {"features.detector": "detr", "features.grid": 3}, 500, "features.grid does"),
        ("st-gd", {"stages.rl.images_per_step": 1}, 500, "a batch of one image"),
    ],
)
def test_idle_settings(preset, overrides, captions, message):
    config = Recipe.load(preset, overrides=overrides).config()
    assert message in " ".join(idle_settings(config, 100, captions))


def test_the_cs_presets_draw_no_warning():
    assert not list(idle_settings(Recipe.load("tda-cs-gd").config(), 6000, 30000))


def test_models_share_a_stage_only_until_they_differ():
    plain, rewarded, weighted = (Recipe.load(n).config() for n in ("fc", "fc-scst", "fc-scst-dcr"))
    assert settings_through(plain, "xe") == settings_through(rewarded, "xe")
    assert settings_through(plain, "xe") != settings_through(weighted, "xe")
    tda, both = Recipe.load("tda").config(), Recipe.load("tda-cs-gd").config()
    assert settings_through(tda, "xe") == settings_through(both, "xe")
    assert settings_through(tda, "rl") != settings_through(both, "rl")


def test_learning_rate_schedules():
    paper = StageConfig(epochs=7, learning_rate=1.0, decay="stepwise")
    rates = [learning_rate(paper, step, 10) for step in (0, 29, 30, 60)]
    assert rates == pytest.approx([1, 1, 0.8, 0.64])
    triangle = StageConfig(epochs=1, learning_rate=1.0, warmup=0.2, decay="linear")
    rates = [learning_rate(triangle, step, 10) for step in (0, 1, 2, 6, 9)]
    assert rates == pytest.approx([0.5, 1, 1, 0.5, 0.125])


def test_a_mistyped_stage_in_a_file_is_not_added(tmp_path):
    (path := tmp_path / "recipe.toml").write_text("[stages.scst]\nepochs = 2\n")
    with pytest.raises(ConfigError, match="no stage scst, only xe, rl"):
        Recipe.load(file=path)


def test_a_first_stage_with_some_rl_is_still_scheduled_to_learn_from_scratch():
    plain, mixed = (fitted(Recipe.load(overrides={"stages.xe.alpha_l": a}), 6000) for a in (1, 0.9))
    assert mixed.stages["xe"].learning_rate == plain.stages["xe"].learning_rate
