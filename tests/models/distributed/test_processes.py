"""Two gloo processes on loopback against one process."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from tellapart.training.checkpoint import Checkpoint
from tests.recipes import as_flags, quick


def launched(launcher, cache, *arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launch = {
        "torchrun": ["torch.distributed.run", "--nproc-per-node=2", "--master-port", port],
        "accelerate": [
            *["accelerate.commands.launch", "--multi_gpu", "--num_processes=2"],
            *["--main_process_ip=127.0.0.1", "--main_process_port", port],
        ],
    }[launcher]
    settings = {"TELLAPART_CACHE": str(cache), "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, "-m", *launch, "-m", "tellapart", *map(str, arguments), "--device=cpu"],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=180,
        check=False,
    )


def test_two_processes_train_what_one_does(scenes, tmp_path, command):
    # 48 images in steps of 47: uneven shares, and then fewer images than processes.
    settings = quick(images_per_step=47) | {"model.dropout": 0.0, "decoding.beam": 60}
    settings |= {"csgd": {"r_h": 1, "r_b": 1}, "decoding.distinct": 0}
    run = "run", scenes, "--preset=fc-scst-dcr", *as_flags(settings), "--out"
    one, two = command(*run, tmp_path / "1"), launched("torchrun", tmp_path, *run, tmp_path / "2")
    assert (one.code, two.returncode) == (0, 0), two.stderr
    assert two.stdout.count("Distinctive minus baseline") == 1
    assert "test images, chance decides" in two.stdout
    for path in tmp_path.glob("1/work/*.safetensors"):
        curves = [Checkpoint.load(tmp_path / n / "work" / path.name).curve for n in "12"]
        assert curves[1][0]["loss"] == pytest.approx(curves[0][0]["loss"], rel=1e-3)
    weights = [load_file(tmp_path / n / "models/distinctive/model.safetensors") for n in "12"]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)
    captions = [(tmp_path / n / "captions/distinctive.json").read_text() for n in "12"]
    assert captions[0] == captions[1]


def test_an_odd_number_of_images_is_captioned_once_each(scenes, tiny, tmp_path, command):
    (photos := tmp_path / "photos").mkdir()
    for path in sorted(scenes.glob("*.png"))[:5]:
        shutil.copy(path, photos)
    caption = "caption", photos, "--model", tiny("llava"), "--listener", tiny("siglip")
    two = launched("accelerate", tmp_path, *caption, "--out", tmp_path / "captions.json")
    assert (two.returncode, two.stdout) == (0, command(*caption).out), two.stderr
    assert len(json.loads((tmp_path / "captions.json").read_text())) == 5
    assert len(list(tmp_path.glob("features/llava*/*"))) == 2  # a shard from each process


def test_a_refusal_by_the_first_process_stops_both_with_its_message(scenes, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    outcome = launched("torchrun", tmp_path / ".cache", "train", scenes, "--out", tmp_path)
    assert outcome.returncode
    assert "holds other files" in outcome.stderr
    assert "Connection" not in outcome.stderr
