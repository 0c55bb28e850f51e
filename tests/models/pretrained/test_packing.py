import numpy as np
import pytest
import torch
from torch import nn

from tellapart.core.config import SIGLIP
from tellapart.data import locate_images, read_dataset
from tellapart.models.features.encoders import EncoderSpec
from tellapart.models.features.images import encode_images
from tellapart.models.judges import open_judge
from tellapart.models.pretrained import packing
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.packing import INT8, Int8Linear, PackedLinear, frozen_precision

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(
    frozen_precision(SIGLIP, "auto", CPU) != INT8, reason="needs an x86 CPU with AVX2"
)


def error_of(found, exact):
    return float(((found - exact).norm(dim=-1) / exact.norm(dim=-1)).max())


@pytest.mark.parametrize("seed", range(5))
@torch.no_grad()
def test_packed_layers_give_torchs_product(seed):
    torch.manual_seed(seed)
    layer = nn.Linear(32 * (seed + 2), 70, bias=bool(seed % 2))
    inputs = torch.randn(3, 7, layer.in_features) * 10.0 ** torch.randint(-3, 4, (3, 7, 1))
    inputs[..., 5] *= 100  # as a transformer's few huge channels
    assert error_of(PackedLinear(layer)(inputs), layer(inputs)) < 1e-5
    rounded = Int8Linear(layer)
    assert error_of(rounded(inputs), layer(inputs)) < 0.03
    torch.testing.assert_close(rounded(inputs[1, 2]), rounded(inputs)[1, 2], atol=0, rtol=1e-3)


@torch.no_grad()
def test_the_largest_products_do_not_overflow_and_zeros_stay_zero():
    layer, inputs = nn.Linear(32, 1, bias=False), torch.eye(32)[:2] * torch.tensor([[1.0], [0]])
    layer.weight.copy_(inputs[:1])  # rotated, all weights and inputs are the largest there are
    assert Int8Linear(layer)(inputs)[:, 0].tolist() == pytest.approx([1, 0], abs=0.01)


def test_only_auto_rounds_and_only_a_model_that_was_measured():
    assert frozen_precision(SIGLIP, "float32", CPU) == "float32"
    assert frozen_precision("facebook/dinov2-small", "auto", CPU) == "float32"
    assert frozen_precision(SIGLIP, "auto", torch.device("meta")) == "float32"


def test_an_unknown_family_is_left_alone(tiny):
    for family, is_packed in ("siglip", True), ("detr", False):
        packing.pack(model := ModelRef.find(tiny(family)).load_model(), "float32")
        assert any(isinstance(module, PackedLinear) for module in model.modules()) == is_packed


@pytest.mark.slow
def test_int8_features_are_near_the_exact_ones_and_never_stand_in_for_them(
    hub_model, shared_data, tmp_path, monkeypatch
):
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    paths = {path.name: path for path in sorted((shared_data / "photos").glob("*.jpg"))[:4]}
    spec = EncoderSpec.find(hub_model(SIGLIP), 4)
    rounded = encode_images(paths, spec, CPU).batch(range(4)).pooled
    exact = encode_images(paths, spec, CPU, "float32").batch(range(4)).pooled
    assert 0.999 < torch.cosine_similarity(rounded, exact).min() < 0.99999
    assert encode_images(paths, spec, CPU).batch(range(4)).pooled.equal(exact)


def test_a_judge_is_never_rounded(tiny, scenes, tmp_path, monkeypatch):
    def scores(cache):
        monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / cache))
        return open_judge(name, locate_images(read_dataset(scenes), None), "cpu").scores(
            ["a red mug"]
        )

    name = ModelRef.find(tiny("siglip")).name
    exact = scores("first")
    monkeypatch.setattr(packing, "HOLD_IN_INT8", (name,))
    assert np.array_equal(scores("second"), exact)
    assert not list(tmp_path.rglob("*-int8"))
