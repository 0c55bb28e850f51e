import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image

import tellapart
from tellapart import ConfigError, DataError, ModelError, OutputError, TellapartWarning
from tellapart.training import trainer
from tellapart.training.checkpoint import Checkpoint
from tests.recipes import as_flags, quick

# Models this small babble, which scoring rightly warns of.
pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

SETTINGS = quick(epochs=2)
STEPS_A_STAGE = 2 * 3
STEPS = 3 * STEPS_A_STAGE  # the two models share their cross-entropy stage


@pytest.fixture(scope="module")
def finished(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    tellapart.run(scenes, out, settings=SETTINGS)
    return out


def results_of(out):
    files = [*out.glob("models/*/*"), *out.glob("captions/*"), out / "scores.json"]
    return {path.relative_to(out): path.read_bytes() for path in files}


@pytest.fixture
def steps(monkeypatch):
    """The stage of each step that is taken."""
    taken, step = [], trainer.Stage._step
    monkeypatch.setattr(trainer.Stage, "_step", lambda s, o: (step(s, o), taken.append(s.name)))
    return taken


def forbid_training(monkeypatch):
    monkeypatch.setattr(trainer.Stage, "_step", lambda *_: pytest.fail("trained again"))


def test_the_saved_scores_are_those_of_the_saved_captions(finished, scenes):
    saved = {s["name"]: s for s in json.loads((finished / "scores.json").read_text())["systems"]}
    extra = ["distinctive-alone", "distinctive-plain", "baseline-before-rl", "human"]
    assert list(saved) == ["baseline", "distinctive", *extra]
    alone = tellapart.caption(scenes, finished, split="test", distinct=0)
    stored = json.loads((finished / "captions" / "distinctive-alone.json").read_text())
    assert alone == {row["image_id"]: row["caption"] for row in stored}
    assert list(saved["human"]["scores"]) == ["r1", "r5", "r10"]
    for name in "baseline", "distinctive":
        captions, similar = finished / "captions" / f"{name}.json", finished / "similar.json"
        again = tellapart.score(scenes, captions, split="test", similar=similar)
        assert saved[name]["images"] == 12
        for key in "bleu4", "rouge_l", "cider", "ciderbtw", "unique":
            assert saved[name]["scores"][key] == pytest.approx(again[key])
    assert "distinctive" in (finished / "report.html").read_text()


def test_the_two_models_differ_only_by_the_method(finished):
    models = [finished / "models" / name for name in ("baseline", "distinctive")]
    baseline, distinctive = (json.loads((m / "model.json").read_text())["config"] for m in models)
    differing = [key for key in baseline if baseline[key] != distinctive[key]]
    assert differing == ["csgd", "decoding"]
    assert len({(model / "model.safetensors").read_bytes() for model in models}) == 2


def test_a_saved_model_gives_the_runs_captions(finished, scenes):
    for model, name in (finished, "distinctive"), (finished / "models" / "baseline", "baseline"):
        saved = json.loads((finished / "captions" / f"{name}.json").read_text())
        captions = tellapart.caption(scenes, model, split="test")
        assert captions == {row["image_id"]: row["caption"] for row in saved}


def test_a_finished_run_prints_its_table_without_training(finished, scenes, command, monkeypatch):
    forbid_training(monkeypatch)
    outcome = command("run", scenes, "--out", finished, *as_flags(SETTINGS))
    assert outcome.code == 0
    assert outcome.out.startswith("System")
    assert "CIDErBtw" in outcome.out
    assert "report.html" in outcome.err


def test_a_run_stopped_again_and_again_ends_bit_for_bit_the_same(
    finished, scenes, tmp_path, monkeypatch
):
    real_step, calls = trainer.Stage._step, []

    def stopping(self, objectives):
        calls.append(None)
        if len(calls) % 5 == 0:
            raise KeyboardInterrupt
        return real_step(self, objectives)

    monkeypatch.setattr(trainer.Stage, "_step", stopping)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            tellapart.run(scenes, tmp_path, settings=SETTINGS)
    tellapart.run(scenes, tmp_path, settings=SETTINGS)
    assert len(calls) == STEPS + 4  # no step was taken twice
    assert results_of(tmp_path) == results_of(finished)


@pytest.mark.parametrize("ending", [b"", bytes(100)], ids=["cut", "zeroed"])
def test_a_damaged_checkpoint_is_named_and_costs_one_epoch(
    ending, finished, scenes, tmp_path, steps
):
    out = shutil.copytree(finished, tmp_path / "run")
    damaged = next(out.glob("work/xe-*.safetensors"))
    for path in damaged, next(out.glob("work/similar-test-*")):
        path.write_bytes(path.read_bytes()[:-100] + ending)
    with pytest.warns(TellapartWarning, match=f"{damaged.name} is damaged"):
        tellapart.run(scenes, out, settings=SETTINGS)
    assert results_of(out) == results_of(finished)
    assert steps == ["xe"] * 3


def test_after_a_loss_of_nan_a_lower_rate_goes_on_from_the_stage_before(
    finished, scenes, tmp_path, steps
):
    with pytest.raises(ModelError, match=r"lower stages\.rl\.learning_rate"):
        tellapart.run(scenes, tmp_path, settings=SETTINGS | {"stages.rl.learning_rate": 1e30})
    tellapart.run(scenes, tmp_path, settings=SETTINGS)
    assert results_of(tmp_path) == results_of(finished)
    assert steps.count("xe") == STEPS_A_STAGE


def test_a_full_disk_is_named_and_loses_only_the_epoch_in_hand(
    finished, scenes, tmp_path, command, monkeypatch, steps
):
    write = Path.write_bytes

    def until_full(path, content):
        if len(steps) < 6:
            return write(path, content)
        write(path, content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        outcome = command("run", scenes, "--out", tmp_path, *as_flags(SETTINGS))
    assert (outcome.code, list(tmp_path.rglob("*.partial"))) == (2, [])
    assert "No space left on device" in outcome.err
    tellapart.run(scenes, tmp_path, settings=SETTINGS)
    assert results_of(tmp_path) == results_of(finished)
    assert len(steps) == STEPS + 3


@pytest.fixture
def ctrl_c_is_heard():
    """A shell's background jobs ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_during_an_update_saves_after_it(finished, scenes, tmp_path, command, monkeypatch):
    step = trainer.optimizer_step
    with monkeypatch.context() as patch:
        patch.setattr(
            trainer,
            "optimizer_step",
            lambda *a: (signal.raise_signal(signal.SIGINT), step(*a)),
        )
        outcome = command("run", scenes, "--out", tmp_path, *as_flags(SETTINGS))
    assert (outcome.code, "the same command goes on" in outcome.err) == (130, True)
    assert Checkpoint.load(next(tmp_path.glob("work/xe-*"))).step == 1
    tellapart.run(scenes, tmp_path, settings=SETTINGS)
    assert results_of(tmp_path) == results_of(finished)


@pytest.mark.parametrize("preset", ["transformer-scst-dcr", "tda-cs-gd"])
def test_bfloat16_trains_nearly_as_float32_does(preset, scenes, tmp_path):
    losses = []
    for precision in "float32", "bfloat16":
        settings = quick() | {"precision": precision}
        out = tellapart.train(scenes, tmp_path / precision, preset=preset, settings=settings)
        losses.append(Checkpoint.load(next(out.glob("work/xe-*"))).curve[0]["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert losses[1] != losses[0]


def test_other_settings_are_refused_by_name(finished, scenes):
    with pytest.raises(OutputError, match=r"model\.dropout was 0\.\d"):
        tellapart.run(scenes, finished, settings=SETTINGS | {"model.dropout": 0.35})


def test_a_changed_image_is_refused(finished, scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "data")
    Image.new("RGB", (40, 40), "red").save(data / "scene-0003.png")
    with pytest.raises(OutputError, match="other data"):
        tellapart.run(data, finished, settings=SETTINGS)


def test_two_jobs_cannot_share_a_folder(finished, scenes):
    with (
        FileLock(finished / "work" / "tellapart.lock"),
        pytest.raises(OutputError, match="Another"),
    ):
        tellapart.run(scenes, finished, settings=SETTINGS)


@pytest.mark.parametrize("lost", ["work/*", "work/[!.]*", "work/*.s*", "work/run.json"])
def test_a_finished_model_is_never_trained_over(lost, finished, scenes, tmp_path, monkeypatch):
    out = shutil.copytree(finished, tmp_path / "run")
    for path in out.glob(lost):
        path.unlink()
    forbid_training(monkeypatch)
    for verb, folder in (tellapart.run, out), (tellapart.train, out / "models" / "baseline"):
        with pytest.raises(OutputError, match="holds a finished model"):
            verb(scenes, folder, settings=SETTINGS | {"seed": 1})
    assert results_of(out) == results_of(finished)


def test_a_model_copied_into_a_job_is_kept(finished, scenes, tmp_path):
    out = shutil.copytree(finished, tmp_path / "run")
    shutil.copytree(out / "models/baseline", out / "models/distinctive", dirs_exist_ok=True)
    before = results_of(out)
    with pytest.raises(OutputError, match="distinctive holds a finished model that is not"):
        tellapart.run(scenes, out, settings=SETTINGS)
    assert results_of(out) == before
    for name in "model.json", "README.md":
        (out / "models/distinctive" / name).unlink()
    tellapart.run(scenes, out, settings=SETTINGS)
    assert results_of(out) == results_of(finished)


def test_a_job_does_not_write_over_its_own_inputs(finished, scenes):
    sets = {"evaluation.similar.file": str(finished / "similar.json")}
    for data, more in (finished / "dataset.jsonl", {}), (scenes, sets):
        with pytest.raises(OutputError, match="is an input"):
            tellapart.run(data, finished, settings=SETTINGS | more)


def test_a_folder_of_other_files_is_left_alone(scenes, tmp_path, command):
    (tmp_path / "report.html").write_text("mine")
    outcome = command("run", scenes, "--out", tmp_path, *as_flags(SETTINGS))
    assert (outcome.code, outcome.out) == (2, "")
    assert "holds other files" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def table_of(scenes, folder, count):
    """A table of file name and caption, with no splits."""
    rows = [json.loads(line) for line in (scenes / "metadata.jsonl").read_text().splitlines()]
    folder.mkdir()
    lines = ["image,caption"]
    for row in rows[:count]:
        shutil.copy(scenes / row["file_name"], folder)
        lines += [f"{row['file_name']},{caption}" for caption in row["captions"]]
    (folder / "captions.csv").write_text("\n".join(lines))
    return folder


def test_missing_and_unreadable_images_are_named_and_skipped(scenes, tmp_path):
    data = table_of(scenes, tmp_path / "data", 72)
    (data / "scene-0001.png").unlink()
    (data / "scene-0002.png").write_bytes(b"not a picture")
    with pytest.warns(TellapartWarning) as caught:
        model = tellapart.train(data, tmp_path / "model", settings=quick())
    messages = " ".join(str(warning.message) for warning in caught)
    assert "scene-0001.png" in messages
    assert "scene-0002.png" in messages
    assert len(tellapart.caption(data, model)) == 70


def test_a_dataset_too_small_says_what_it_needs(scenes, tmp_path):
    with pytest.raises(DataError, match="24 train, 3 val and 3 test, and at least 20, 6 and 6"):
        tellapart.run(table_of(scenes, tmp_path / "data", 30), tmp_path / "run", settings=SETTINGS)


def test_a_diverging_loss_names_the_setting(scenes, tmp_path):
    with pytest.raises(ModelError, match=r"stages\.xe\.learning_rate"):
        tellapart.train(scenes, tmp_path, settings=SETTINGS | {"stages.xe.learning_rate": 1e30})


def test_caption_prints_and_writes_and_keeps_an_existing_file(finished, scenes, tmp_path, command):
    picture, out = scenes / "scene-0000.png", tmp_path / "captions.json"
    printed = command("caption", picture, "--model", finished).out
    name, text, _verdict = printed.rstrip("\n").split("\t")
    assert command("caption", picture, "--model", finished, "--out", out).code == 0
    assert json.loads(out.read_text()) == [{"image_id": "scene-0000.png", "caption": text}]
    assert name == "scene-0000.png"
    refused = command("caption", scenes, "--model", finished, "--out", out)
    assert (refused.code, len(json.loads(out.read_text()))) == (2, 1)


def test_caption_writes_a_gallery_on_request(finished, scenes, tmp_path):
    captions = tellapart.caption(scenes, finished, split="val", report=tmp_path / "gallery.html")
    page = (tmp_path / "gallery.html").read_text()
    assert all(name in page for name in captions)
    with pytest.raises(OutputError, match="exists"):
        tellapart.caption(scenes, finished, report=tmp_path / "gallery.html")


def test_the_whole_beam_holds_different_captions_best_first(finished, scenes):
    picture = scenes / "scene-0000.png"
    (captions,) = tellapart.caption(picture, finished, beam=4, distinct=0).candidates.values()
    assert len(set(captions)) == 4
    assert captions[:1] == list(tellapart.caption(picture, finished, beam=4, distinct=0).values())


def test_a_split_without_references_keeps_its_integer_ids(finished, scenes, tmp_path, command):
    listed = [{"id": 900 + n, "file_name": f"scene-000{n}.png"} for n in range(3)]
    info, out = tmp_path / "image_info_test.json", tmp_path / "results.json"
    info.write_text(json.dumps({"images": listed}))
    models = [f"--model={finished / 'models' / name}" for name in ("baseline", "distinctive")]
    assert command("caption", info, scenes, *models, "--out", out).code == 0
    assert [row["image_id"] for row in json.loads(out.read_text())] == [900, 901, 902]


def test_an_ensemble_needs_one_vocabulary(finished, scenes, tmp_path):
    other = tellapart.train(scenes, tmp_path, settings=quick() | {"text.min_count": 30})
    with pytest.raises(ModelError, match="share a vocabulary"):
        tellapart.caption(scenes, [finished, other])


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", lambda content: content[:-9], "damaged"),
        ("model.json", lambda content: content[:-9], "damaged"),
        ("model.json", lambda c: c.replace(b'"version": 2', b'"version": 9'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_a_clear_error(
    finished, scenes, tmp_path, file, damage, message
):
    model = shutil.copytree(finished / "models" / "baseline", tmp_path / "model")
    (model / file).write_bytes(damage((model / file).read_bytes()))
    with pytest.raises(tellapart.TellapartError, match=message):
        tellapart.caption(scenes, model)


def test_an_unknown_device_is_a_clear_error(finished, scenes):
    with pytest.raises(ConfigError, match="not available"):
        tellapart.caption(scenes, finished, device="abacus")


def test_a_captioner_can_judge_by_its_likelihood(finished, scenes):
    captions = finished / "captions" / "distinctive.json"
    scores = tellapart.score(scenes, captions, split="test", judge=str(finished), metrics="r1,r10")
    assert "likelihood" in scores.signature
    assert scores["r1"] < scores["r10"]


def test_seeded_splits_are_saved_for_the_other_commands_and_copies_are_named(scenes, tmp_path):
    data = table_of(scenes, tmp_path / "data", 72)
    for number in range(1, 30):
        shutil.copy(data / "scene-0000.png", data / f"scene-{number:04}.png")
    with pytest.warns(TellapartWarning, match="identical images are in two splits"):
        model = tellapart.train(data, tmp_path / "model", settings=quick())
    captions = tellapart.caption(model / "dataset.jsonl", model, split="test")
    assert tellapart.score(model / "dataset.jsonl", captions, split="test").systems[0].images == 7


def test_a_wrong_name_fails_before_training_and_can_be_corrected(scenes, tmp_path, monkeypatch):
    sets, out = tmp_path / "sets.json", tmp_path / "run"
    tellapart.find_similar(scenes, sets, by="random", split="val")
    with monkeypatch.context() as patch:
        forbid_training(patch)
        for setting in "evaluation.similar.file", "similar.file":
            with pytest.raises(DataError, match="does not give 5 similar"):
                tellapart.run(scenes, out, settings=quick() | {setting: str(sets)})
    settings = quick() | {"similar.file": str(sets)}
    tellapart.find_similar(scenes, sets, by="random", overwrite=True)
    assert "distinctive" in tellapart.run(scenes, out, settings=settings)

    tellapart.find_similar(scenes, sets, by="cider", overwrite=True)
    with pytest.raises(OutputError, match="a file of sets"):
        tellapart.run(scenes, out, settings=settings)
