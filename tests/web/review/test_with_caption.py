"""`caption`, then the review that it names, then `caption` again. The models are tiny."""

import shlex
import time
from pathlib import Path

import pytest
from PIL import Image

from tellapart.captioning import opening
from tests.chat_server import chat_server, completion
from tests.web.review.test_server import items, save

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.TellapartWarning")

MINE = "My own words."


@pytest.fixture
def caption(tiny, command, tmp_path, monkeypatch):
    """Runs the command on two pictures, with a server that never says the same twice."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(opening, "CHECKER", tiny("blip_vqa"))
    Path("my photos").mkdir()
    for colour in "red", "blue":
        Image.new("RGB", (32, 32), colour).save(f"my photos/{colour}.png")
    Path("shop.csv").write_text("image,alt\nred.png,The shop's text.\nblue.png,\n")
    numbers = iter(range(99))

    def run(flags):
        served = ["--endpoint", server.url, "--model", "any", "--listener", tiny("siglip")]
        outcome = command("caption", "my photos", *served, *flags.split())
        assert outcome.code == 0, outcome.err
        return outcome

    with chat_server() as server:
        server.script = lambda _: completion(f"A mug with {next(numbers)} dots.")
        yield run


@pytest.mark.parametrize(
    ("first", "again", "arguments", "options"),
    [
        ("--sidecar", "--overwrite-sidecars", [], {}),
        ("--extension .cap --trigger ohwx", "--overwrite-sidecars", [], {"extension": ".cap"}),
        ("--xmp --style alt-text", "--overwrite-sidecars", [], {"xmp": True}),
        ("--out t.csv --style sentence", "--overwrite", ["t.csv"], {}),
        ("--out t.json --style sentence", "--overwrite", ["t.json"], {}),
        ("--fill shop.csv --out t.csv", "--overwrite", ["t.csv"], {}),
    ],
)
def test_a_refresh_keeps_what_was_reviewed(caption, reviewing, first, again, arguments, options):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    named = shlex.join([*arguments, "my photos", *(word for word in flags if word is not True)])
    assert caption(first).err.splitlines()[-1] == f"To correct them: tellapart review {named}"
    client = reviewing(*arguments, "my photos", **options)
    before = items(client)["blue.png"]
    assert [one["text"] for one in before["verdicts"]] == [before["text"]]
    assert before["alike"] == [1]
    save(client, "red.png", MINE)

    assert "Keeping 1 reviewed caption." in caption(f"{first} {again} --refresh").err
    after = items(reviewing(*arguments, "my photos", **options))
    assert (after["red.png"]["text"], after["red.png"]["state"]) == (MINE, "approved")
    assert after["blue.png"]["text"] != before["text"]


def test_a_new_output_gets_them_unless_it_is_of_another_kind(caption, reviewing):
    caption("--out t.csv --distinct 0")
    save(reviewing("t.csv", "my photos"), "red.png", MINE)
    assert MINE not in caption("--distinct 0 --prompt Shout!").out
    caption("--sidecar --distinct 0")
    assert Path("my photos/red.txt").read_text().strip() == MINE


def test_the_real_reviewer_checks_a_draft_and_passes_a_damaged_picture(
    caption, reviewing, tiny, monkeypatch
):
    def soon(shown, has_happened):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            reply = client.get("items", params={"since": 0, "shown": shown, "text": MINE}).json()
            if reply["failure"] or has_happened(reply):
                return not reply["failure"]
            time.sleep(0.1)
        return False

    caption("--sidecar --distinct 0")
    Path("my photos/bad.png").write_text("damaged")
    monkeypatch.setattr(opening, "CAPTION_MODEL", str(tiny("idefics3")))
    client = reviewing("my photos", check=True, listener=str(tiny("siglip")))
    assert soon(0, lambda reply: reply["cannot_check"])
    assert soon(2, lambda _: MINE in [v["text"] for v in items(client)["red.png"]["verdicts"]])
    assert 0 <= items(client)["red.png"]["verdicts"][0]["confidence"] <= 1
    assert MINE not in Path("my photos/red.txt").read_text()
