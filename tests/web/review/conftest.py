"""A small folder with sidecars, and its review on a real server with a stand-in for the models."""

import queue
import sys
import threading
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from PIL import Image

import tellapart
from tellapart.api.review import leave_notes
from tellapart.captioning.verdicts import Captions, Verdict

# Each picture is one colour, and a caption is true if it names that colour.
CAPTIONS = {
    "blue.png": "A blue mug.",
    "gold.png": "A gold mug on a <b>shelf</b>.",
    "green.png": "A pink mug.",
    "navy.png": "A mug.",
    "red.png": "A red mug and a mugful.",
    "teal.png": "A mug.",
}
CONFIDENCES = {"blue": 0.9, "gold": 0.8, "green": 0.75, "navy": 0.85, "red": 0.95, "teal": 0.99}
NAMES = [*CAPTIONS, "white.png"]


class Judge:
    look_alikes = SimpleNamespace(
        first_of={name: name for name in NAMES},
        nearest={name: [NAMES[at - 1], NAMES[at - 2]] for at, name in enumerate(NAMES)},
    )

    def verdict(self, image, text, _others):
        colour, other = image.removesuffix(".png"), self.look_alikes.nearest[image][0]
        if colour in text:
            return Verdict(other, reason=colour, confidence=CONFIDENCES.get(colour, 0.9))
        if "pink" in text:
            return Verdict(other, other, unsupported=("pink",), confidence=0.1)
        return Verdict(other, other, confidence=0.6)


@pytest.fixture
def photos(tmp_path):
    """As `caption --sidecar` leaves it. One picture was added later."""
    (folder := tmp_path / "photos").mkdir()
    for name in NAMES:
        Image.new("RGB", (64, 48), name.removesuffix(".png")).save(folder / name)
    for name, text in CAPTIONS.items():
        (folder / name).with_suffix(".txt").write_text(f"{text}\n")
    candidates = {name: [text, f"A {name[:-4]} cup."] for name, text in CAPTIONS.items()}
    verdicts = {name: Judge().verdict(name, text, {}) for name, text in CAPTIONS.items()}
    paths = {name: folder / name for name in CAPTIONS}
    leave_notes(paths, Captions.of(candidates, verdicts), _without("white.png"))
    return folder


def _without(name):
    nearest = {one: [n for n in own if n != name] for one, own in Judge.look_alikes.nearest.items()}
    return SimpleNamespace(first_of={one: one for one in CAPTIONS}, nearest=nearest)


@pytest.fixture
def models(monkeypatch):
    """Set ``open_reviewer`` to change how they load."""
    opening = SimpleNamespace(open_reviewer=lambda *_: Judge())
    monkeypatch.setitem(sys.modules, "tellapart.captioning.opening", opening)
    monkeypatch.setitem(sys.modules, "tellapart.models.devices", SimpleNamespace(choose_device=str))
    return opening


@pytest.fixture
def reviewing(monkeypatch):
    """Starts ``tellapart.review``, and gives a client whose ``base_url`` is the link."""
    servers, threads = queue.Queue(), []

    class Server(uvicorn.Server):
        def run(self, sockets):
            servers.put(self)
            super().run(sockets)

    def start(*arguments, check=False, **options):
        links = queue.Queue()
        options |= {"check": check, "browser": False, "on_ready": links.put}
        threads.append(threading.Thread(target=tellapart.review, args=arguments, kwargs=options))
        threads[-1].start()
        return httpx.Client(base_url=links.get(timeout=60), trust_env=False, timeout=60)

    monkeypatch.setattr(uvicorn, "Server", Server)
    yield start
    for _ in threads:
        servers.get(timeout=5).should_exit = True
    for thread in threads:
        thread.join()
