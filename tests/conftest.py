import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from tellapart.cli.main import main
from tellapart.core.registry import CAPTIONERS, LISTENERS, METRICS, REWARDS
from tests.chromium import CHROMIUM, DESKTOP, launched

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"hub_model", "tab"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELLAPART_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def java():
    if shutil.which("java") is None:
        pytest.skip("needs Java")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Run ``tellapart ARGUMENTS...`` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def hub_model():
    """Give back the name of a hub model that can be had, or skip."""
    from tellapart.core.errors import ModelError
    from tellapart.models.pretrained.hub import ModelRef

    def available(name):
        try:
            ModelRef.find(name)
        except ModelError as error:
            pytest.skip(f"needs the hub model {name}: {error}")
        return name

    return available


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """72 generated pictures with captions: 48 train, 12 val and 12 test."""
    from tellapart.training.scenes import write_scenes

    return write_scenes(tmp_path_factory.mktemp("scenes"), 72)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of this family."""
    from tests import tiny_models

    return cache(lambda family: tiny_models.save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import expect

    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=30_000)
    with launched() as browser:
        yield browser.new_page()


@pytest.fixture
def page(tab):
    """Fails the test if a script breaks or the page's security policy had to block something."""
    faults = []

    def record(event):
        faults.append(str(event))

    def record_if_blocked(message):
        if "Content Security Policy" in message.text:
            record(message)

    tab.on("pageerror", record)
    tab.on("console", record_if_blocked)
    tab.set_viewport_size(DESKTOP)
    yield tab
    tab.remove_listener("pageerror", record)
    tab.remove_listener("console", record_if_blocked)
    assert faults == []


@pytest.fixture(autouse=True)
def only_ours(monkeypatch):
    """What one test registers is gone in the next."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    for registry in CAPTIONERS, LISTENERS, METRICS, REWARDS:
        monkeypatch.setattr(registry, "_classes", {n: registry._classes[n] for n in registry.ours})
