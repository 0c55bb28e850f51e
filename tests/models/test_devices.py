import pytest
import torch

from tellapart import ConfigError
from tellapart.models import distributed
from tellapart.models.devices import choose_device
from tellapart.models.randomness import seeded


def test_one_gpu_for_several_processes_is_refused(monkeypatch):
    monkeypatch.setattr(distributed, "count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(ConfigError, match="every process on one GPU"):
        choose_device("cuda:0")


def test_seeding_gives_each_gpus_generator_back(monkeypatch):
    states = ["the user's first", "the user's second"]
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(states))
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.__getitem__)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda s, gpu: states.__setitem__(gpu, s))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: states.__init__([seed] * 2))
    with seeded(0, "dropout"):
        assert "the user's first" not in states
    assert states == ["the user's first", "the user's second"]
