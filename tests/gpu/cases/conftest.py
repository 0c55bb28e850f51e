import shutil

import pytest
import torch

from tellapart.training.scenes import write_scenes


def pytest_addoption(parser):
    parser.addoption("--gpu", choices=["emulated", "cuda"], default="emulated")


@pytest.fixture(scope="session", autouse=True)
def gpu(request):
    """The device's name. It comes first, since torch counts its devices at the first `backward`."""
    if request.config.getoption("gpu") == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # or convolutions keep only three digits
        return "cuda"
    from tests.gpu.emulated import NAME

    return NAME


@pytest.fixture
def waits(gpu):
    if gpu == "cuda":
        pytest.skip("only the emulated device counts waits")
    from tests.gpu.emulated import waits

    return waits


@pytest.fixture
def on_both(gpu, tmp_path, monkeypatch):
    """What ``work(device)`` gives on the CPU and on the GPU, each from an empty cache."""
    forward = torch.nn.Linear.forward

    def on(device, work):
        used = set()

        def watched(layer, input):
            used.add(input.device.type)
            return forward(layer, input)

        monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / f"{device}-cache"))
        monkeypatch.setattr(torch.nn.Linear, "forward", watched)
        result = work(device)
        assert used == {device}
        return result

    return lambda work: (on("cpu", work), on(gpu, work))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("data"), 36)


@pytest.fixture(scope="session")
def photos(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for path in sorted(data.glob("*.png"))[:3]:
        shutil.copy(path, folder)
    return folder
