"""Faults around a command, rather than in its input: paths, devices, pipes and the terminal."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.recipes import as_flags, quick

MODEL = Path(__file__).parents[1] / "stored" / "v1" / "model"
NOBODY = 65534
COMMANDS = [
    "score {} refs.json",
    "score refs.json {}",
    "score refs.json results.json --idf {}",
    "score refs.json results.json --similar {}",
    "score refs.json --save-idf {}",
    "report refs.json results.json --out {}.html",
    "similar refs.json --by cider -k 1 --out {}",
    "study create refs.json results.json --out {}",
    "study results {}",
    "caption {}",
    "caption scenes --model {}",
    "caption scenes --model model --out {}.csv",
    "features scenes --encoder {}",
    "train scenes --out {}",
    "train scenes --out new --config {}",
    "train scenes --out new --set features.file={}",
]


@pytest.fixture
def here(scenes, monkeypatch):
    """A working folder that any user can enter, which pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copytree(scenes, folder / "scenes").chmod(0o755)
        shutil.copytree(MODEL, folder / "model")
        captions = {"a": "a red mug", "b": "a blue mug", "c": "a red vase"}
        for file in ("refs.json", "results.json"):
            (folder / file).write_text(json.dumps(captions))
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("TELLAPART_CACHE", str(folder / "cache"))
            yield folder


@pytest.mark.parametrize("line", COMMANDS)
def test_a_path_that_cannot_be_used_is_named(line, here, command):
    outcome = command(*line.format("n" * 300).split())
    assert (outcome.code, "name too long" in outcome.err) == (2, True), outcome.err
    (here / "shut").mkdir(0o000)
    is_root = os.geteuid() == 0  # for whom no folder is shut
    if is_root:
        for made in ("cache", "new"):
            shutil.rmtree(here / made, ignore_errors=True)
        os.seteuid(NOBODY)
    try:
        outcome = command(*line.format("shut/x").split())
    finally:
        if is_root:
            os.seteuid(0)
    assert outcome.code == 2
    assert "shut/x" in outcome.err
    assert "ermission" in outcome.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("caption scenes --model model --device meta", "The device 'meta' is not available"),
        ("caption scenes --model model/model.json", "is a file, and a model is a folder"),
        ("caption scenes --model ./runs/a/b", "no such folder"),
        ("caption scenes --model model --out refs.json/a.csv", "refs.json is a file, not a folder"),
        ("train scenes --out refs.json/a", "refs.json is a file, not a folder"),
        ("train scenes --out refs.json", "refs.json is a file, not a folder"),
    ],
)
def test_the_message_names_the_cause(line, cause, here, command):
    outcome = command(*line.split())
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("caption scenes --model model --out scenes/metadata.jsonl", "part of the input scenes"),
        ("caption scenes --model model --out model/model.json", "part of the input model"),
        ("caption scenes --model model --out scenes/captions.csv", "would hide the captions"),
        ("caption scenes --model model --out x.csv --report x.csv", "both the table and the"),
        ("similar scenes --by cider --out scenes/metadata.jsonl", "part of the input scenes"),
        ("similar refs.json --by cider -k 1 --out refs.json", "is an input"),
        ("score refs.json results.json --save-idf results.json", "is an input"),
        ("report refs.json results.json --out refs.json", "ends in .html"),
        ("study create refs.json results.json --out results.json", "is an input"),
    ],
)
def test_overwrite_replaces_no_input_and_no_other_output(line, cause, here, command):
    def files():
        return {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}

    before, outcome = files(), command(*line.split(), "--overwrite")
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err
    assert files() == before


def test_the_closing_line_counts_what_was_skipped(here, command):
    (here / "few").mkdir()
    shutil.copy(MODEL.parent / "picture.png", here / "few")
    for name in ("raw.dng", "broken.jpg"):
        (here / "few" / name).write_text("no picture")
    outcome = command("caption", "few", "--model", "model")
    assert (outcome.code, outcome.err.splitlines()[-2]) == (0, "Skipped 2 images.")


@pytest.mark.parametrize("setting", ["model.width", "listener.width"])
@pytest.mark.parametrize("width", [2**44, 2**62, 2**70])
def test_a_width_too_large_to_allocate(setting, width, here, command):
    outcome = command("train", "scenes", "--out", "new", *as_flags(quick() | {setting: width}))
    assert (outcome.code, "not enough memory" in outcome.err) == (2, True), outcome.err


def test_control_characters_reach_the_terminal_as_text(here, command):
    odd = "a\x1b[2J\x9b\r"
    (here / "odd.json").write_text(json.dumps({odd: "a red mug", "b": "a mug"}))
    shutil.copy(here / "odd.json", here / f"{odd}.json")
    scoring = ["score", "odd.json", f"{odd}.json", "--per-image", "--format"]
    lines = [[*scoring, style] for style in ("table", "csv", "markdown", "latex")]
    for line in [*lines, ["score", "refs.json", "odd.json"], ["score", odd, "odd.json"]]:
        outcome = command(*line)
        assert "x1b" in outcome.out + outcome.err
        assert not set("\x1b\x9b\r") & set(outcome.out + outcome.err)


def scored_into(output):
    line = ["-m", "tellapart", "score", "refs.json", "results.json", "--per-image"]
    return subprocess.run([sys.executable, *line], stdout=output, stderr=subprocess.PIPE, text=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_an_error(here):
    with Path("/dev/full").open("w") as full:
        done = scored_into(full)
    assert done.returncode == 2
    assert done.stderr.endswith("Cannot write to standard output: No space left on device.\n")


def test_a_closed_pipe_ends_the_command_quietly(here):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:  # noqa: PTH123
        done = scored_into(pipe)
    assert (done.returncode, "rror" in done.stderr) == (141, False)
