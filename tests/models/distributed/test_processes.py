"""Two gloo processes on loopback against one process."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tellapart.data import read_dataset
from tellapart.models.distributed import from_slurm
from tellapart.training.checkpoint import Checkpoint
from tests.recipes import as_flags, quick


def launched(launcher, cache, *arguments, **environment):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launch = {
        "torchrun": ["torch.distributed.run", "--nproc-per-node=2", "--master-port", port],
        "restarting": [
            *["torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1"],
            *["--master-port", port],
        ],
        "accelerate": [
            *["accelerate.commands.launch", "--multi_gpu", "--num_processes=2"],
            *["--main_process_ip=127.0.0.1", "--main_process_port", port],
        ],
    }[launcher]
    settings = {"TELLAPART_CACHE": str(cache), "OMP_NUM_THREADS": "1"} | environment
    program = "-m", "tests.models.distributed.held"
    return subprocess.run(
        [sys.executable, "-m", *launch, *program, *map(str, arguments), "--device=cpu"],
        cwd=Path(__file__).parents[3],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=180,
        check=False,
    )


def write_tsv(path, images):
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for image in images:
            count = random.integers(2, 6)
            values = base64.b64encode(random.random((count, 8), np.float32).tobytes())
            file.write(b"%s\t1\t1\t%d\t\t%s\r\n" % (image.encode(), count, values))


@pytest.mark.slow
def test_two_processes_train_what_one_does_though_one_is_killed(scenes, tmp_path, command):
    write_tsv(tmp_path / "features.tsv", read_dataset(scenes).ids)
    # 48 images in steps of 47: uneven shares, and then fewer images than processes.
    settings = quick(images_per_step=47) | {"model.dropout": 0.0, "decoding.beam": 60}
    settings |= {"csgd": {"r_h": 1, "r_b": 1}, "decoding.distinct": 0, "similar.by": "scan"}
    settings |= {"features.file": tmp_path / "features.tsv"}
    run = "run", scenes, "--preset=fc-scst-dcr", *as_flags(settings), "--out"
    one = command(*run, tmp_path / "1")
    two = launched("restarting", tmp_path, *run, tmp_path / "2", DIE_AT="work/*.safetensors")
    assert (one.code, two.returncode) == (0, 0), two.stderr
    assert two.stderr.count("Training on 48 images") == 2
    assert two.stderr.count("baseline, xe, epoch 1") == 1
    assert len(list(tmp_path.glob("features/imported*/*.safetensors"))) == 2  # one from each
    for path in tmp_path.glob("1/work/similar-*.json"):
        assert path.read_text() == (tmp_path / "2" / "work" / path.name).read_text()
    assert two.stdout.count("Distinctive minus baseline") == 1
    assert "test images, chance decides" in two.stdout
    for path in tmp_path.glob("1/work/*.safetensors"):
        curves = [Checkpoint.load(tmp_path / n / "work" / path.name).curve for n in "12"]
        assert curves[1][0]["loss"] == pytest.approx(curves[0][0]["loss"], rel=1e-3)
    weights = [load_file(tmp_path / n / "models/distinctive/model.safetensors") for n in "12"]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)
    captions = [(tmp_path / n / "captions/distinctive.json").read_text() for n in "12"]
    assert captions[0] == captions[1]


@pytest.mark.slow
def test_an_odd_number_of_images_is_captioned_once_each(scenes, tiny, tmp_path, command):
    (photos := tmp_path / "photos").mkdir()
    for path in sorted(scenes.glob("*.png"))[:5]:
        shutil.copy(path, photos)
    caption = "caption", photos, "--model", tiny("llava"), "--listener", tiny("siglip")
    caption += "--checker", tiny("blip_vqa")
    two = launched("accelerate", tmp_path, *caption, "--out", tmp_path / "captions.json")
    assert (two.returncode, two.stdout) == (0, command(*caption).out), two.stderr
    assert len(json.loads((tmp_path / "captions.json").read_text())) == 5
    assert len(list(tmp_path.glob("features/llava*/*"))) == 2  # a shard from each process


@pytest.mark.slow
def test_a_refusal_by_the_first_process_stops_both_with_its_message(scenes, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    outcome = launched("torchrun", tmp_path / ".cache", "train", scenes, "--out", tmp_path)
    assert outcome.returncode
    assert "holds other files" in outcome.stderr
    assert "Connection" not in outcome.stderr


TASK = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "8"}
TASK |= {"SLURM_STEP_NODELIST": "a", "SLURM_PROCID": "6", "SLURM_LOCALID": "2"}


@pytest.mark.parametrize(
    ("nodes", "first"),
    [("a,b", "a"), ("gpu[08-11,14],big1", "gpu08"), ("r[2,4]n[10-12]-ib", "r2n10-ib")],
)
def test_a_task_of_srun_knows_its_place(nodes, first):
    found = from_slurm(TASK | {"SLURM_STEP_NODELIST": nodes})
    assert (found["RANK"], found["WORLD_SIZE"], found["LOCAL_RANK"]) == ("6", "8", "2")
    assert found["MASTER_ADDR"] == first


def test_a_task_that_sees_one_gpu_takes_it():
    assert from_slurm(TASK | {"CUDA_VISIBLE_DEVICES": "2"})["LOCAL_RANK"] == "0"


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"},  # a batch script
        TASK | {"SLURM_PTY_PORT": "40000"},
        TASK | {"WORLD_SIZE": "16"},  # srun has started torchrun
    ],
)
def test_other_processes_under_slurm_wait_for_no_task(variables):
    assert from_slurm(variables) == {}
