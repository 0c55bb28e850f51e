import base64
import json
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tellapart
from tellapart import ConfigError, DataError, TellapartWarning
from tellapart.core.config.recipe import Recipe
from tellapart.data import read_dataset
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.judges import LikelihoodJudge
from tellapart.text.vocabulary import Vocabulary
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.job import Job, _warn_of_collapse, opened_job
from tellapart.training.losses import objectives_of
from tellapart.training.objectives.base import Batch
from tellapart.training.objectives.context import Context
from tests import toys
from tests.recipes import quick

pytestmark = pytest.mark.filterwarnings("ignore:csgd.r_cs does next to nothing")


def weights_of(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize("preset", sorted(set(tellapart.presets()) - {"smolvlm"}))
def test_every_preset_trains(preset, scenes, tmp_path):
    stages = Recipe.load(preset).config().stages
    settings = quick(images_per_step=48, stages=stages) | {"decoding.beam": 1}
    tellapart.train(scenes, tmp_path, preset=preset, settings=settings)
    ends = [Checkpoint.load(path) for path in tmp_path.glob("work/*.safetensors")]
    assert sorted(row["stage"] for end in ends for row in end.curve) == sorted(stages)
    totals = {sum(part.sum().item() for part in end.best_weights.values()) for end in ends}
    assert len(totals) == len(stages)
    assert all(w.isfinite().all() for w in load_file(tmp_path / "model.safetensors").values())


@pytest.fixture(scope="module")
def plain(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return tellapart.train(scenes, folder, preset="fc-scst", settings=quick())


def test_zero_coefficients_train_the_baseline_exactly(plain, scenes, tmp_path):
    off = {"lambda_w": 1, "alpha_w": 0, "long_tail": 0, "alpha_ns": 0, "alpha_r": 0}
    off |= {"negative_form": "unlikelihood", "long_tail_start": 0.1}
    tellapart.train(scenes, tmp_path, preset="fc-scst-dcr", settings=quick() | {"dcr": off})
    assert weights_of(tmp_path) == weights_of(plain)


@pytest.mark.parametrize(
    "setting",
    [
        {"dcr.alpha_w": 0.5},
        {"dcr.alpha_w": 0.5, "dcr.weigh_against": "own"},
        {"dcr.long_tail": 1},
        {"dcr.alpha_ns": 0.1},
        {"dcr.alpha_ns": 0.1, "dcr.negative_form": "unlikelihood"},
        {"dcr.alpha_r": 0.5},
        {"csgd.r_cs": 1, "csgd.credit": "caption", "csgd.phrase_threshold": 0.5},
        {"csgd.r_h": 1},
        {"csgd.r_b": 1},
        {"stages.rl.alpha_l": 0.3},
    ],
    ids=str,
)
def test_each_coefficient_reaches_the_model(setting, plain, scenes, tmp_path):
    tellapart.train(scenes, tmp_path, preset="fc-scst", settings=quick() | setting)
    assert weights_of(tmp_path) != weights_of(plain)


def test_alpha_l_weighs_plain_cross_entropy_against_rl(scenes, tmp_path):
    recipe = Recipe.load("fc-scst", overrides=quick() | {"stages.rl.alpha_l": 0.25})
    with opened_job(read_dataset(scenes), tmp_path, recipe, None, "cpu") as job:
        config, corpus = job.data.config, job.data.corpus
        context = Context(config, corpus, None, pytest.fail, pytest.fail)  # no sets, no listener
        (xe_share, cross_entropy), (rl_share, _) = objectives_of(config.stages["rl"], context)
    assert (xe_share, rl_share) == (0.25, 0.75)
    model, image = toys.captioner(vocabulary=len(corpus.vocabulary)), toys.images(1)
    words = [toys.word_log_probs(model, image, corpus.tokens(c)) for c in corpus.captions_of(7)]
    loss = cross_entropy(model, Batch(np.array([7]), image, 0))
    torch.testing.assert_close(loss, -torch.cat(words).mean())


def test_the_best_epoch_on_validation_is_kept(scenes, tmp_path, monkeypatch):
    ciders, seen = iter([5.0, 9.0, 7.0]), []

    def validate(_job, model, _similar):
        seen.append(model.captioner.input_gates.weight.detach().clone())
        return {"cider": next(ciders), "ciderbtw": 1.0}

    monkeypatch.setattr(Job, "_validate", validate)
    tellapart.train(scenes, tmp_path, preset="fc", settings=quick(epochs=3, stages=["xe"]))
    kept = load_file(tmp_path / "model.safetensors")["input_gates.weight"]
    assert [torch.equal(kept, weights) for weights in seen] == [False, True, False]


def test_validation_scores_the_val_split(plain, scenes):
    (epoch,) = Checkpoint.load(next(plain.glob("work/rl-*.safetensors"))).curve
    captions = tellapart.caption(scenes, plain, split="val")
    with warnings.catch_warnings(action="ignore"):  # a model this small may babble
        assert tellapart.score(scenes, captions, split="val")["cider"] == epoch["cider"]


def test_log_likelihoods_pair_every_caption_with_every_image(plain, scenes, tmp_path):
    model = TrainedModel.load(plain, torch.device("cpu"))
    with opened_job(
        read_dataset(scenes), tmp_path, Recipe.load(overrides=quick()), None, "cpu"
    ) as job:
        features, captions = job.data.features_of("train"), job.data.corpus.sentences[:40]
    matrix = torch.from_numpy(
        LikelihoodJudge("own", model, features).scores([" ".join(words) for words in captions])
    )
    assert matrix.shape == (40, 48)
    for caption, image in (0, 47), (39, 0), (33, 17):
        tokens = model.vocabulary.encode(captions[caption], 16)
        alone = toys.word_log_probs(model.captioner, features.batch([image]), tokens).sum()
        torch.testing.assert_close(matrix[caption, image], alone)


def test_an_idle_setting_draws_a_warning(scenes, tmp_path):
    with pytest.warns(TellapartWarning, match="dcr.alpha_r does nothing"):
        tellapart.train(
            scenes, tmp_path, preset="fc", settings=quick(stages=["xe"]) | {"dcr.alpha_r": 0.5}
        )


@pytest.mark.filterwarnings("ignore:.*length penalty")
def test_a_stage_that_ruins_the_model_draws_a_warning(scenes, tmp_path):
    settings = quick(epochs=10, images_per_step=8)
    settings["stages.rl"] = {"epochs": 1, "images_per_step": 8, "learning_rate": 1.0}
    with pytest.warns(TellapartWarning, match="model, rl: validation CIDEr fell from"):
        tellapart.train(scenes, tmp_path, preset="transformer-scst", settings=settings)


@pytest.mark.parametrize(
    ("before", "epochs", "warns"),
    [(67, [48, 27, 22], True), (81, [75, 20], False), (20, [8], False), (300, [260], False)],
)
def test_only_a_large_fall_of_the_kept_epoch_counts_as_ruin(recwarn, before, epochs, warns):
    _warn_of_collapse("rl", [{"cider": before}], [{"cider": cider} for cider in epochs])
    assert len(recwarn) == warns


def test_training_leaves_the_callers_random_state_alone(scenes, tmp_path):
    before = torch.get_rng_state()
    tellapart.train(scenes, tmp_path, settings=quick())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.filterwarnings("ignore:.*length penalty")
def test_bottom_up_features_train_and_caption_without_images(scenes, tmp_path):
    captions, tsv = tmp_path / "metadata.jsonl", tmp_path / "features.tsv"
    captions.write_text((scenes / "metadata.jsonl").read_text())
    random, lines = np.random.default_rng(0), []
    for number, line in enumerate(captions.read_text().splitlines()):
        regions = random.random((2 + number % 5, 12), np.float32)
        name = json.loads(line)["file_name"].removesuffix(".png")
        lines.append(f"{name}\t9\t9\t{len(regions)}\tAAAA\t{base64.b64encode(regions).decode()}\n")
    tsv.write_text("".join(lines))
    settings = quick(stages=["xe"]) | {"features.file": str(tsv)}
    model = tellapart.train(captions, tmp_path / "model", preset="updown-dcr", settings=settings)
    found = tellapart.caption(captions, model, split="test", features=tsv)
    assert len(found) == 12
    judged = tellapart.score(
        captions, dict.fromkeys(found, "a mug"), split="test", judge=str(model), metrics="r1"
    )
    assert judged["r1"] == pytest.approx(100 / 12)  # one caption can rank only one image first
    with pytest.raises(ConfigError, match="--features"):
        tellapart.caption(scenes, model)


def test_training_sets_can_come_from_a_file(scenes, tmp_path):
    sets, settings = tmp_path / "sets.json", quick(stages=["xe"])
    tellapart.find_similar(scenes, sets, by="cider")
    models = [
        tellapart.train(scenes, tmp_path / name, preset="fc-dcr", settings=settings | source)
        for name, source in [("a", {"similar.file": str(sets)}), ("b", {"similar.by": "cider"})]
    ]
    assert weights_of(models[0]) == weights_of(models[1])

    tellapart.find_similar(scenes, sets, by="cider", split="test", overwrite=True)
    with pytest.raises(DataError, match="does not give 5 similar images"):
        tellapart.train(
            scenes, tmp_path / "c", preset="fc-dcr", settings=settings | {"similar.file": str(sets)}
        )


@pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")
@pytest.mark.parametrize("words_are_in", ["run.json", "model.json", None])
def test_a_run_never_goes_on_with_other_words(words_are_in, scenes, tmp_path, monkeypatch):
    settings = quick(2, 4, ["xe"]) | {"decoding.beam": 1, "model.width": 32}
    tellapart.train(scenes, tmp_path, preset="transformer", settings=settings)
    expected, manifest = (tmp_path / "model.json").read_text(), tmp_path / "work" / "run.json"
    if words_are_in != "run.json":
        manifest.write_text(manifest.read_text().replace('"version": 3', '"version": 2'))
    if words_are_in != "model.json":
        (tmp_path / "model.json").unlink()
    with monkeypatch.context() as patch:
        counted = Vocabulary.from_sentences
        patch.setattr(Vocabulary, "from_sentences", lambda *a: Vocabulary(counted(*a).words[::-1]))
        refused = pytest.raises(tellapart.OutputError, match="trained on other words")
        with nullcontext() if words_are_in else refused:
            tellapart.train(scenes, tmp_path, preset="transformer", settings=settings)
    if not words_are_in:
        tellapart.train(scenes, tmp_path, preset="transformer", settings=settings)
    assert (tmp_path / "model.json").read_text() == expected
