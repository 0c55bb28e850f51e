"""What the page may ask of its server, and what is then on disk."""

import csv
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import unicodedata

import httpx
import pytest
from PIL import Image

from tellapart.data.images import find_images
from tellapart.data.stores import XmpSidecars
from tellapart.web.review.record import RECORD, read_record
from tests.web.review.conftest import CAPTIONS, NAMES


def items(client):
    return {item["name"]: item for item in client.get("items").json()["items"]}


def save(client, name, text, state="approved", old=None):
    item = items(client)[name]
    return client.post("changes", json=[[item["id"], old or item["text"], text, state]])


def test_the_notes_of_caption_come_with_no_model(photos, reviewing):
    found = items(reviewing(photos))
    assert {name: item["text"] for name, item in found.items()} == CAPTIONS | {"white.png": ""}
    green = found["green.png"]
    [verdict] = green["verdicts"]
    assert (verdict["confidence"], verdict["unsupported"]) == (0.1, ["pink"])
    assert [NAMES[n] for n in (verdict["rival"], *green["alike"])] == [
        *["gold.png"] * 2,
        "blue.png",
    ]
    assert green["candidates"] == ["A pink mug.", "A green cup."]


def test_the_models_fill_in_for_a_changed_picture_or_text_and_that_is_kept(
    photos, reviewing, models
):
    def confidences(client):
        found = items(client).values()
        return {
            i["name"]: v["confidence"]
            for i in found
            for v in i["verdicts"]
            if v["text"] == i["text"]
        }

    (photos / "green.txt").write_text("A green mug.")
    Image.new("RGB", (9, 9), "red").save(photos / "red.png")
    client = reviewing(photos, check=True)
    assert set(CAPTIONS) - set(confidences(client)) == {"green.png", "red.png"}
    deadline = time.monotonic() + 60
    while client.get("items?since=0").json()["since"] < 3 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert items(client)["white.png"]["alike"] == [5, 4]
    assert confidences(reviewing(photos)).items() >= {("green.png", 0.75), ("red.png", 0.95)}


def test_only_the_link_on_this_computer_opens_it_and_only_pictures_are_served(photos, reviewing):
    (photos / "secret.jpg").write_text("no picture")
    client = reviewing(photos)
    origin, change = str(client.base_url.join("/")), [[0, "A blue mug.", "Changed", "approved"]]
    assert client.base_url.host == "127.0.0.1"
    for address in origin, f"{origin}items", f"{origin}{'0' * 32}/items", f"{origin}é/":
        assert client.get(address).status_code == 403
    for headers in {"Host": "example.org"}, {"Origin": "http://example.org"}, {"Origin": "null"}:
        assert client.get("items", headers=headers).status_code == 403
        assert client.post("changes", json=change, headers=headers).status_code == 403
    for body in b"", b"[[0]]", b'[[0, "A blue mug.", "\\ud800", null]]', b'[[0, "", "", "x"]]':
        assert client.post("changes", content=body).status_code == 422
    for path in "pictures/-1", "pictures/8", "pictures/blue.txt", "blue.txt", "../static/server.py":
        assert client.get(path).is_client_error
    assert "no picture" not in client.get(f"pictures/{items(client)['secret.jpg']['id']}").text
    assert Image.open(io.BytesIO(client.get("pictures/0").content)).getpixel((0, 0))[2] > 250
    assert (photos / "blue.txt").read_text() == "A blue mug.\n"


def test_random_edits_retries_and_other_programs_lose_nothing(photos, reviewing):
    client, rng = reviewing(photos), random.Random(0)
    disk, seen = CAPTIONS | {"white.png": ""}, CAPTIONS | {"white.png": ""}
    approved = {name: set() for name in NAMES}
    for step in range(80):
        name = rng.choice(NAMES)
        sidecar, text = (photos / name).with_suffix(".txt"), rng.choice([seen[name], "", "", ""])
        text = text or f"Mug {step} “é” <&>"
        if rng.random() < 0.25:
            sidecar.write_text(text, "utf-8")
            disk[name] = text
            continue
        for _ in range(rng.choice([1, 2])):
            change = [NAMES.index(name), seen[name], f" {text}\n", "approved"]
            reply = client.post("changes", json=[change]).json()
            assert reply["saved"] == (disk[name] in (seen[name], text))
        if reply["saved"]:
            disk[name], approved[name] = text, approved[name] - {seen[name]} | {text}
        seen[name] = reply["items"][0]["text"]
        assert seen[name] == disk[name] == sidecar.read_text("utf-8").strip()
    assert {n: (i["text"], bool(i["state"])) for n, i in items(reviewing(photos)).items()} == {
        name: (text, text in approved[name]) for name, text in disk.items()
    }


def test_a_file_that_cannot_be_written_is_named_and_the_others_are_recorded(photos, reviewing):
    client = reviewing(photos)
    (photos / "gold.txt").chmod(0o444)
    changes = [[at, CAPTIONS[NAMES[at]], "New", "approved"] for at in (0, 1)]
    reply = client.post("changes", json=changes)
    assert (reply.status_code, "gold.txt is read-only" in reply.text) == (503, True)
    assert json.loads((photos / RECORD).read_text())["captions"] == {
        "blue.png": {"New": "approved"}
    }


def test_the_record_survives_a_move_and_is_found_from_above_and_below(photos, reviewing, tmp_path):
    odd = ["sub/café.png", os.fsdecode(b"sub/\xff.png")]
    (photos / "sub").mkdir()
    for name in odd:
        shutil.copy(photos / "red.png", photos / name)
    client = reviewing(photos)
    for name in "blue.png", *odd:
        assert save(client, name, "Mine").json()["saved"]
    save(client, "red.png", "Replaced", "edited")
    save(client, "gold.png", "Undone")
    save(client, "gold.png", CAPTIONS["gold.png"], None)
    moved = shutil.copytree(photos, tmp_path / "above" / "moved")
    (moved / odd[0]).rename(moved / unicodedata.normalize("NFD", odd[0]))
    for folder, count in (moved, 3), (moved.parent, 3), (moved / "sub", 2):
        texts = [text for own in read_record(find_images([folder])).values() for text in own]
        assert (texts.count("Mine"), "Undone" in texts) == (count, False)
    assert read_record(find_images([moved]))["red.png"] == {"Replaced": "edited"}


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
@pytest.mark.parametrize("with_text", [False, True])
def test_an_edit_reaches_xmp(photos, reviewing, with_text):
    XmpSidecars.beside(find_images([photos])).write(CAPTIONS, replace=False)
    for file in () if with_text else list(photos.glob("*.txt")):
        file.unlink()
    save(reviewing(photos), "green.png", "A green <mug> & more.")
    told = subprocess.check_output(["exiftool", "-s3", "-Description", photos / "green.xmp"])
    assert told == b"A green <mug> & more.\n"
    texts = [file.read_text() for file in photos.glob("green.txt")]
    assert texts == ["A green <mug> & more.\n"] * with_text


def test_a_shops_table_is_edited_in_place(photos, reviewing, tmp_path):
    rows = "Handle,Image Src,Image Alt Text,Cost\r\n"
    rows += "mug,https://cdn.example/red.png?v=1,Old,007\r\nmug,https://cdn.example/blue.png,,1\r\n"
    (table := tmp_path / "shop.csv").write_bytes(rows.encode("utf-8-sig"))
    client = reviewing(table, photos)
    assert list(items(client)) == ["blue.png", "red.png"]
    assert "512 characters" in save(client, "red.png", "long " * 200).text
    save(client, "red.png", 'A "red", tall mug')
    assert table.read_bytes() == rows.replace("Old", '"A ""red"", tall mug"').encode("utf-8-sig")
    assert (photos / "red.txt").read_text().strip() == CAPTIONS["red.png"]


def test_a_folders_own_table_is_found(photos, reviewing):
    for file in list(photos.glob("*.txt")):
        file.unlink()
    with (photos / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file_name", "text"), *CAPTIONS.items()])
    save(reviewing(photos), "teal.png", "A teal mug.")
    assert "teal.png,A teal mug." in (photos / "metadata.csv").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("photos --extension .tags", "No picture in photos has a caption"),
        ("photos photos", "A table takes IMAGES"),
        ("photos/red.txt photos/red.png", "give its pictures' folder"),
        ("photos/red.png", "cannot be edited in place"),
        ("nowhere", "nowhere"),
    ],
)
def test_bad_input_is_named(line, cause, photos, command, monkeypatch):
    monkeypatch.chdir(photos.parent)
    outcome = command("review", *line.split())
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


def test_a_damaged_record_is_named_and_left_alone(photos, command):
    (photos / RECORD).write_text('{"format": "tellapart-review", "ver')
    assert f"{RECORD} is damaged" in command("review", photos).err
    assert (photos / RECORD).read_text().endswith('"ver')


BUSY = """
import signal
from tellapart.api import review
from tellapart.cli.main import main

def load_for_ever(*_):
    import torch
    print("busy", flush=True)
    while True:
        torch.rand(400, 400) @ torch.rand(400, 400)

review._load_models = load_for_ever
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.slow
def test_ctrl_c_ends_it_cleanly_while_the_models_work(photos):
    command = [sys.executable, "-c", BUSY, "review", photos, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            httpx.get(f"{process.stdout.readline().strip()}items?since=0", trust_env=False)
            assert process.stdout.readline() == "busy\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
