import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tellapart.models.features.store import FeatureStore, image_key
from tests.recipes import as_flags, quick

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="forks after importing torch"),
]


def after_kills(home, read, *arguments):
    """What ``read`` finds after the unbroken command; the killed ones must match it."""
    subprocess.run(
        [sys.executable, "-m", "tests.killer", home, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        check=True,
    )
    expected, killed = read(home / "unbroken"), list(home.glob("killed-*"))
    assert killed
    for folder in killed:
        assert read(folder) == expected
    return expected


def test_run(scenes, tmp_path):
    def results(folder):
        kinds = "models/*/*", "captions/*", "scores.json", "similar.json", "**/*.partial"
        files = [path for kind in kinds for path in (folder / "out").glob(kind)]
        return {path.relative_to(folder): path.read_bytes() for path in files}

    flags = as_flags(quick(epochs=2))
    assert len(after_kills(tmp_path, results, "run", scenes, "--out", "out", *flags)) >= 11


def test_features(scenes, tiny, tmp_path):
    def features(folder):
        store = FeatureStore(next(folder.glob("cache/features/*")))
        images = [store[image_key(path)] for path in sorted(scenes.glob("*.png"))]
        return [(image.pooled.tobytes(), image.regions.tobytes()) for image in images]

    found = after_kills(tmp_path, features, "features", scenes, "--encoder", tiny("siglip"))
    assert len(set(found)) == 72


def test_caption(scenes, tiny, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for path in sorted(scenes.glob("*.png"))[:12]:
        shutil.copy(path, photos)
    options = ["--model", tiny("llava"), "--listener", tiny("siglip"), "--max-words=3"]
    options += ["--checker", tiny("blip_vqa")]
    arguments = "caption", photos, *options, "--out=a.csv", "--overwrite"
    table = after_kills(tmp_path, lambda folder: (folder / "a.csv").read_bytes(), *arguments)
    assert table.count(b"\n") == 13
