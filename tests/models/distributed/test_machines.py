"""Two hosts against one process. Starting costs much, so each launch shows several things."""

import json
import shutil
import time

import pytest
import torch
from safetensors.torch import load_file

from tests.models.distributed.hosts import two_hosts
from tests.recipes import as_flags, quick

pytestmark = pytest.mark.slow

FIRST, SECOND = "first (process 0)", "second (process 1)"
RESUMING = "the same command goes on"


@pytest.fixture
def hosts(tmp_path):
    with two_hosts(tmp_path) as hosts:
        yield hosts


def assert_stops(launch, *words):
    assert launch.code(), launch.err
    error = launch.err.partition("error: ")[2].partition("\n")[0]
    assert [word for word in words if word not in error] == [], launch.err


def assert_succeed(*launches):
    for launch in launches:
        assert launch.code() == 0, [launch.err for launch in launches]


def test_run_outlives_a_cut_link(hosts, scenes, tmp_path, command):
    data = shutil.copytree(scenes, tmp_path / "data")
    rows = list(map(json.loads, (data / "metadata.jsonl").read_text().splitlines()))
    rows[2]["captions"][0] = ""
    (data / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (data / rows[-2]["file_name"]).write_bytes(b"damaged")  # in the second host's share
    settings = quick(epochs=2, images_per_step=24) | {"model.dropout": 0.0}
    run = "run", data, "--preset=fc-scst-dcr", *as_flags(settings), "--out"
    one, two = tmp_path / "one", tmp_path / "two"

    halts = {"HOLD_AT": "work/xe-*.safetensors"}
    first, second = hosts.torchrun(*run, two, first=halts, second={"TIMEOUT": 30})
    first.wait_until_held()
    hosts.second.set_link("down")
    assert_stops(second, "Another process has stopped", RESUMING)
    first.kill()
    for warning in "skipped null or empty captions", rows[-2]["file_name"]:
        assert (first.err + second.err).count(warning) == 1

    hosts.second.set_link("up")
    first, second = hosts.torchrun(*run, two)
    assert_succeed(first, second)
    assert "baseline, xe, epoch 1" not in first.err
    assert "baseline, xe, epoch 2" in first.err
    assert ("Distinctive minus baseline" in first.out, second.out) == (True, "")

    assert command(*run, one).code == 0
    for model in "baseline", "distinctive":
        weights = [load_file(out / "models" / model / "model.safetensors") for out in (one, two)]
        torch.testing.assert_close(*weights, atol=1e-3, rtol=0)
        captions = [(out / "captions" / f"{model}.json").read_text() for out in (one, two)]
        assert captions[0] == captions[1]


def test_caption_outlives_a_killed_host(hosts, scenes, tiny, tmp_path, command):
    (photos := tmp_path / "photos").mkdir()
    (results := tmp_path / "results").mkdir()
    for path in sorted(scenes.glob("*.png"))[:7]:
        shutil.copy(path, photos)
    models = "--model", tiny("llava"), "--listener", tiny("siglip"), "--checker", tiny("blip_vqa")
    caption = "caption", photos, *models, "--max-words=3", "--out"

    first, second = hosts.torchrun(*caption, results / "2.csv", second={"HOLD_AT": "replies/*/*"})
    second.wait_until_held()
    second.kill()
    assert_stops(first, "Another process has stopped", RESUMING)
    assert list(results.iterdir()) == []
    shards = {path: path.stat().st_ino for path in tmp_path.glob("cache/features/*/*")}

    # The results need no sharing.
    first, second = hosts.torchrun(*caption, results / "2.csv", second={"own_folders": [results]})
    assert_succeed(first, second)
    assert shards
    assert shards == {path: path.stat().st_ino for path in shards}
    assert first.out == command(*caption, results / "1.csv").out
    assert (results / "2.csv").read_text() == (results / "1.csv").read_text()


def test_folders_that_are_not_shared_are_named_before_any_work(hosts, scenes, tmp_path):
    out, cache = folders = tmp_path / "out", tmp_path / "cache"
    for folder in folders:
        folder.mkdir()
    run = "run", scenes, *as_flags(quick()), "--out", out
    for launch in hosts.torchrun(*run, second={"own_folders": folders}):
        assert_stops(launch, f"{SECOND} has a {out} of its own", f"{SECOND} has a {cache} of its")
    assert list(cache.iterdir()) == []
    assert list(out.iterdir()) == [out / "work"]


def test_a_host_with_other_images_is_named(hosts, scenes, tmp_path):
    copy = shutil.copytree(scenes, tmp_path / "copy", ignore=lambda *_: ["scene-0003.png"])
    features = (["features", data, "--encoder=builtin"] for data in (scenes, copy))
    for launch in hosts.srun(*features):
        assert_stops(launch, f"{FIRST} finds 72 images", f"{SECOND} finds 71 images in {copy}")


def test_an_interface_that_leads_nowhere_is_named(hosts, scenes):
    features = ["features", scenes]
    launches = hosts.srun(features, features, GLOO_SOCKET_IFNAME="lo", TIMEOUT=60)
    # One is refused at once. The other waits, until srun or the timeout ends it.
    while not (ended := [one for one in launches if one.process.poll() is not None]):
        time.sleep(0.2)
    assert ended[0].code() == 2
    assert "GLOO_SOCKET_IFNAME" in ended[0].err
