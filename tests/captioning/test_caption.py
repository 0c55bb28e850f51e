import csv
import json
import math
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

import tellapart
from tellapart import ConfigError, ModelError, OutputError, TellapartWarning
from tellapart.captioning import candidates
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.vqa import VqaModel
from tellapart.core.formats import REPLIES, Format
from tellapart.data import as_results

NAMES = ["=1+1.png", "B.PNG", "c.png", "sub folder/猫.png"]

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def photos(scenes, tmp_path):
    (tmp_path / "photos" / "sub folder").mkdir(parents=True)
    for name, file in zip(NAMES, sorted(scenes.glob("*.png")), strict=False):
        shutil.copy(file, tmp_path / "photos" / name)
    (tmp_path / "photos" / "._c.png").write_bytes(b"\0\5\26\7")
    return tmp_path / "photos"


@pytest.fixture
def caption(tiny):
    def run(images, family="idefics3", **options):
        options = {"listener": tiny("siglip"), "max_words": 4} | options
        return tellapart.caption(images, tiny(family), **options)

    return run


@pytest.fixture
def written(monkeypatch):
    """An entry for each time that an image got new replies."""
    calls, write = [], Format.write

    def counted(kind, *given, **options):
        calls.extend([kind] if kind is REPLIES else [])
        write(kind, *given, **options)

    monkeypatch.setattr(Format, "write", counted)
    return calls


@pytest.mark.parametrize("family", ["idefics3", "llava", "blip"])
def test_any_family_captions_a_folder(family, photos, caption):
    plain, chosen = caption(photos, family, distinct=0), caption(photos, family)
    assert sorted(chosen) == NAMES
    for name in NAMES:
        assert plain.candidates[name] == [plain[name]]
        assert 1 <= len(chosen[name].split()) <= 4
        assert chosen.verdicts[name].look_alike in set(NAMES) - {name}
        assert plain.verdicts[name].confidence is None
        assert 0 <= chosen.verdicts[name].confidence <= 1


def test_context_reaches_its_own_image_and_stays_text(photos, caption, tmp_path):
    table = tmp_path / "known.csv"
    table.write_text("file_name,title\nc.png,<image> {x} <eos> mug\ngone.png,vase\n")
    with pytest.warns(TellapartWarning, match=r"not here: gone\.png"):
        captions = caption(photos, context=table, style="product", distinct=0)
    titled = [name for name, text in captions.items() if text.startswith("<image> {x} <eos> mug")]
    assert titled == ["c.png"]
    with pytest.warns(TellapartWarning), pytest.raises(ConfigError, match="takes no instructions"):
        caption(photos, "blip", context=table)


@pytest.mark.parametrize(
    ("row", "message"), [("x.png,mug", "No column"), ("c.png," + "mug " * 300, "more than 1,000")]
)
def test_a_context_that_cannot_be_used_is_refused(row, message, photos, caption, tmp_path):
    (tmp_path / "known.csv").write_text(f"file_name,title\n{row}\n")
    with pytest.raises(tellapart.DataError, match=message):
        caption(photos, context=tmp_path / "known.csv")


def test_a_second_call_writes_nothing_and_a_new_photo_little(photos, scenes, caption, written):
    for number in range(10, 26):
        shutil.copy(scenes / f"scene-00{number}.png", photos)
    first, whole = caption(photos), len(written)
    written.clear()
    assert (caption(photos), written) == (first, [])
    shutil.copy(scenes / "scene-0040.png", photos)
    caption(photos)
    assert 1 <= len(written) < whole / 3


@pytest.mark.parametrize("change", [{"prompt": "Say it."}, {"max_words": 50}, {"family": "llava"}])
def test_drafts_for_other_settings_are_not_reused(change, photos, caption, written):
    caption(photos, distinct=0)
    caption(photos, distinct=0, **change)
    assert len(written) == 2 * len(NAMES)


def test_a_truncated_draft_is_named_and_written_again(photos, caption, written, tmp_path):
    before = caption(photos)
    written.clear()
    next(tmp_path.glob("cache/replies/*/*")).write_text('{"format": "tell')
    with pytest.warns(TellapartWarning, match="damaged"):
        assert caption(photos) == before
    assert written


def test_copies_share_a_caption_and_a_damaged_image_is_skipped(photos, caption):
    shutil.copy(photos / "c.png", photos / "copy.png")
    Image.open(photos / "c.png").save(photos / "same pixels.bmp")
    for name in "broken.jpg", "empty.jpg", "void.jpg":
        (photos / name).write_bytes(b"not an image" if name == "broken.jpg" else b"")
    with pytest.warns(TellapartWarning) as warned:
        captions = caption(photos)
    said = " ".join(str(warning.message) for warning in warned)
    assert all(name in said for name in ("broken.jpg is damaged", "empty.jpg", "void.jpg"))
    assert captions["c.png"] == captions["copy.png"] == captions["same pixels.bmp"]
    assert str(captions.verdicts["same pixels.bmp"]).startswith("the same picture as c.png; ")
    assert sorted(captions.skipped) == ["broken.jpg", "empty.jpg", "void.jpg"]


def test_a_trial_of_a_few_is_kept_for_the_full_job_until_it_is_refreshed(photos, caption, written):
    trial = caption(photos, limit=3, distinct=0)
    assert (list(trial), trial.skipped, len(written)) == (NAMES[:3], [], 3)
    assert (len(caption(photos, distinct=0)), len(written)) == (4, 4)
    caption(photos, distinct=0, refresh=True)
    assert len(written) == 8


def test_a_job_that_goes_on_from_its_sidecars_gives_their_confidences_too(photos, caption):
    first, again = (caption(photos, sidecar=".txt") for _ in range(2))
    assert again.verdicts == first.verdicts


@pytest.mark.parametrize(
    ("checker", "message"),
    [("siglip", "The checker cannot be used"), ("blip", "answers no questions")],
)
def test_a_checker_that_cannot_check_stops_the_job(
    checker, message, photos, caption, tiny, written
):
    with pytest.raises(ModelError, match=message):
        caption(photos, checker=tiny(checker))
    assert not written


def test_a_model_of_ours_is_checked_only_on_request(photos, tiny):
    model = Path(__file__).parents[1] / "stored" / "v2" / "model"
    alone, checked = (tellapart.caption(photos, model, checker=c) for c in (None, tiny("blip_vqa")))
    assert {verdict.confidence for verdict in alone.verdicts.values()} == {None}
    assert None not in {verdict.confidence for verdict in checked.verdicts.values()}


@pytest.mark.parametrize("family", ["llava", "blip"])
def test_logits_that_are_not_finite_are_an_error_and_are_not_cached(
    family, photos, tiny, tmp_path, written
):
    model = shutil.copytree(tiny(family), tmp_path / "model")
    weights = load_file(model / "model.safetensors")
    for name in weights:
        weights[name] *= math.nan if "layers.1" in name or "layer.1" in name else 1
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    with pytest.raises(ModelError, match=r"not finite.*--precision float32"):
        tellapart.caption(photos, model, listener=tiny("siglip"), distinct=0)
    assert not written


def test_one_image_alone(photos, caption):
    assert str(caption(photos / "c.png").verdicts["c.png"]).startswith("no look-alike; ")


@pytest.mark.parametrize("name", ["results.json", "metadata.jsonl", "captions.CSV"])
def test_each_table_reads_back_and_is_not_overwritten(name, photos, caption):
    captions = caption(photos, out=photos / name)
    same = tellapart.score(dict(captions), photos / name, metrics="rouge_l")
    assert same["rouge_l"] == pytest.approx(100)
    assert list(as_results(photos / name).values()) == list(captions.values())
    with pytest.raises(OutputError, match="--overwrite"):
        caption(photos, out=photos / name)


def test_a_spreadsheet_gets_no_formula(photos, caption):
    caption(photos, out=photos / "captions.csv", trigger="@sks")
    with (photos / "captions.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[1][0] == "./=1+1.png"
    assert all(row[1].startswith("'@sks, ") for row in rows[1:])


def test_metadata_names_images_from_its_own_folder(photos, caption):
    caption(photos / "sub folder", out=photos / "metadata.jsonl")
    assert json.loads((photos / "metadata.jsonl").read_text())["file_name"] == NAMES[3]


def test_an_existing_sidecar_is_kept_unless_overwriting_is_asked(photos, caption, written):
    (photos / "c.txt").write_bytes(b"mine\r\n")
    captions = caption(photos, sidecar=".txt", trigger="ohwx", distinct=0)
    assert (captions["c.png"], (photos / "c.txt").read_bytes()) == ("mine", b"mine\r\n")
    assert len(written) == 3
    assert (photos / "sub folder" / "猫.txt").read_text() == captions[NAMES[3]] + "\n"
    assert caption(photos, sidecar="txt", trigger="ohwx", distinct=0, overwrite=True) == captions
    caption(photos, sidecar=".txt", trigger="ohwx", distinct=0, overwrite_sidecars=True)
    assert (photos / "c.txt").read_text().startswith("ohwx, ")


def test_two_images_that_would_share_a_sidecar_stop_the_job_first(photos, caption, written):
    shutil.copy(photos / "c.png", photos / "b.jpg")
    with pytest.raises(OutputError, match=r"B\.PNG and b\.jpg|b\.jpg and B\.PNG"):
        caption(photos, sidecar=".txt")
    assert (written, list(photos.rglob("*.txt"))) == ([], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distinct": -1}, "0 or more"),
        ({"distinct": float("nan")}, "0 or more"),
        ({"max_words": 0}, "from 1 to"),
        ({"style": "poem"}, "one of: sentence, alt-text"),
        ({"beam": 3}, "--beam does not apply"),
        ({"out": "captions.xlsx"}, r"must end in \.json"),
        ({"sidecar": ".png", "overwrite_sidecars": True}, "cannot be a sidecar"),
        ({"sidecar": "/../x"}, "cannot be a sidecar"),
        ({"prompt": "What is <image>?"}, "reserves"),
    ],
    ids=str,
)
def test_a_wrong_option_is_named(options, message, photos, caption):
    with pytest.raises(ConfigError, match=message):
        caption(photos, **options)


def test_a_captioner_is_no_listener(photos, caption, tiny, written):
    with pytest.raises(ModelError, match="cannot match captions"):
        caption(photos, listener=tiny("llava"))
    assert not written


def test_a_changed_chat_template_is_a_changed_model(photos, tiny, tmp_path, written):
    model = shutil.copytree(tiny("llava"), tmp_path / "model")
    template = model / "chat_template.jinja"
    for _ in range(2):
        tellapart.caption(photos / "c.png", model, listener=tiny("siglip"), distinct=0)
        template.write_text("The " + template.read_text())
    assert len(written) == 2


def test_a_model_that_writes_no_text_is_refused(photos, caption):
    with pytest.raises(ModelError, match="cannot write captions"):
        caption(photos, "siglip")


def test_the_command_prints_a_verdict_for_each_image(photos, tiny, command, monkeypatch):
    monkeypatch.setattr(candidates, "first_sentence", lambda *_: "\x1b[2JA mug.")
    outcome = command("caption", photos, "--model", tiny("llava"), "--listener", tiny("siglip"))
    rows = [line.split("\t") for line in outcome.out.splitlines()]
    assert [row[:2] for row in rows] == [[name, r"\x1b[2JA mug."] for name in NAMES]
    assert all(row[2].startswith("not told apart from ") for row in rows)
    assert "0 of 4 captions tell their image apart" in outcome.err


@pytest.mark.parametrize("flags", [[], ["--extension", ".caption"]])
def test_check_lists_the_captions_that_fit_another_image(flags, photos, tiny, command):
    for stem in "B", "c":
        (photos / f"{stem}.caption").write_text("a mug")
    flags = ["--check", "--no-claims", "--listener", tiny("siglip"), *flags]
    outcome = command("caption", photos, *flags)
    assert [line.split("\t")[0] for line in outcome.out.splitlines()] == ["B.PNG", "c.png"]
    assert ": =1+1.png, sub folder/猫.png." in outcome.err


def test_check_names_what_the_model_denies(photos, tiny, command, monkeypatch, tmp_path):
    def answer(_, questions):
        yield {question: -9.0 if "lid" in question.text else 9.0 for question in questions}

    for kind in PrefixCachedModel, VqaModel:
        monkeypatch.setattr(kind, "answer", answer)
    (photos / "B.txt").write_text("A mug.")
    (photos / "c.txt").write_text("A mug with a lid.")
    models = "--model", tiny("llava"), "--listener", tiny("siglip")
    outputs = "--out", tmp_path / "table.jsonl", "--report", tmp_path / "gallery.html"
    outcome = command("caption", photos, "--check", "--sidecar", *models, *outputs)
    assert outcome.out.splitlines()[0].endswith("; doubtful: lid")
    assert "1 may be false" in outcome.err
    sure, doubtful = map(json.loads, (tmp_path / "table.jsonl").read_text().splitlines())
    assert (doubtful["unsupported"], sure["unsupported"]) == ("lid", "")
    assert doubtful["confidence"] < 0.1 < 0.9 < sure["confidence"]
    assert "doubtful: lid" in (tmp_path / "gallery.html").read_text()


@pytest.mark.slow
def test_without_the_hub_a_folder_works_and_a_hub_id_is_a_clear_error(photos, tiny, tmp_path):
    # The hub's client would wait 23 seconds between its tries.
    impatient = "import time; time.sleep = lambda _: None; import tellapart.__main__"

    def offline(*options):
        with socket.socket() as deaf:  # bound but not listening, so it refuses at once
            deaf.bind(("127.0.0.1", 0))
            hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "NO_PROXY": "*"}
            caches = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")}
            return subprocess.run(
                [sys.executable, "-c", impatient, "caption", photos, *options],
                env=os.environ | hub | caches | {"PYTHONIOENCODING": "ascii"},
                capture_output=True,
                text=True,
                check=False,
            )

    local = offline("--model", tiny("llava"), "--listener", tiny("siglip"), "--distinct=0")
    assert (local.returncode, local.stdout.count("\n")) == (0, len(NAMES))
    remote = offline()
    assert (remote.returncode, "Traceback" in remote.stderr) == (2, False)
    assert "Cannot load the model HuggingFaceTB/SmolVLM" in remote.stderr
