"""The command's own files, written with a model that names each image."""

import shutil

import pytest
import torch

from tellapart import Captions, Verdict
from tellapart.api import caption as workflow
from tellapart.models.listeners.look_alikes import LookAlikes


class Namer:
    def caption(self, dataset, given, _known):
        texts = {image: [given.get(image, f"A photo {image}.")] for image in dataset.ids}
        captions = Captions.of(texts, dict.fromkeys(texts, Verdict(None)))
        return captions, LookAlikes(dataset.ids, torch.eye(len(texts)))


@pytest.fixture
def photos(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "open_models", lambda *_, **__: Namer())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos" / "masks").mkdir(parents=True)
    for name in "a.png", "b.png", "a-MaskLabel.png", "masks/c.png":
        shutil.copy(scenes / "scene-0001.png", tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.mark.parametrize("folder", ["masks", "masks/", "masks/*", "photos/masks/*.png", "c.png"])
def test_excluded_images_never_reach_the_model(folder, photos, command):
    outcome = command("caption", "photos", "--exclude=*-masklabel.png", "--exclude", folder)
    assert [line.split("\t")[0] for line in outcome.out.splitlines()] == ["a.png", "b.png"]
    assert "Skipped" not in outcome.err


def test_a_glob_that_matches_nothing_or_everything_is_named(photos, command):
    assert "'photos' matches no image" in command("caption", "photos", "--exclude=photos").err
    assert "leaves no image" in command("caption", "photos", "--exclude=*").err


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("--append", "red, mug, A photo a.png.\n"), ("--prepend", "A photo a.png. red, mug\n")],
)
def test_a_caption_is_added_once(flag, expected, photos, command):
    (photos / "a.txt").write_text("red, mug\n")
    for added in 4, 0:
        assert f"to {added} of 4 sidecars" in command("caption", "photos", flag).err
        assert (photos / "a.txt").read_text() == expected
        assert (photos / "b.txt").read_text() == "A photo b.png.\n"


def test_xmp_touches_no_picture_and_writes_no_text_file(photos, command):
    before = (photos / "a.png").read_bytes()
    assert command("caption", "photos", "--xmp", "--overwrite-sidecars").code == 0
    assert (photos / "a.xmp").read_text().count("A photo a.png.") == 2
    assert ((photos / "a.png").read_bytes(), list(photos.glob("*.txt"))) == (before, [])


def test_a_filled_table_is_a_copy_that_keeps_its_captions(photos, command, tmp_path):
    (tmp_path / "shop.csv").write_text("image;alt\na.png;Mine\nb.png;\n")
    outcome = command("caption", "photos", "--fill=shop.csv", "--out=new.csv")
    assert "a.png\tMine" in outcome.out
    assert (tmp_path / "new.csv").read_text() == "image;alt\na.png;Mine\nb.png;A photo b.png.\n"
    again = command("caption", "photos", "--fill=shop.csv", "--out=shop.csv", "--overwrite")
    assert "is an input" in again.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fill=shop.csv"], "Name that with --out"),
        (["--column=alt"], "goes with --fill"),
        (["--append", "--prepend"], "only one of"),
        (["--check", "--xmp"], "Leave out --xmp"),
    ],
)
def test_options_that_do_not_go_together(flags, message, photos, command):
    outcome = command("caption", "photos", *flags)
    assert (outcome.code, message in outcome.err) == (2, True)
