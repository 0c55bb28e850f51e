import pytest

from tellapart.captioning import opening


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def tiny_checker(tiny, monkeypatch):
    monkeypatch.setattr(opening, "CHECKER", tiny("blip_vqa"))
