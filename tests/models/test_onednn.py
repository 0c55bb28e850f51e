import pytest
import torch
from torch.nn import functional

from tellapart.models import onednn

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(onednn, "_is_amd_with_avx512", lambda: True)


@pytest.mark.parametrize("shape", [(5,), (1, 5), (7, 5), (2, 1, 3, 5), (0, 5)])
@pytest.mark.parametrize("outputs", [1, 9])
def test_a_linear_layer_has_torchs_values_and_gradients(shape, outputs):
    torch.manual_seed(outputs)
    rows = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))  # not contiguous
    parts = [
        part.requires_grad_() for part in (rows, torch.randn(outputs, 5), torch.randn(outputs))
    ]
    for given in parts, parts[:2]:
        ours, exact = onednn.linear(*given).relu_(), functional.linear(*given).relu()
        torch.testing.assert_close(ours, exact)
        for loss in torch.sum, lambda values: values.sin().sum():  # a sum's gradient is expanded
            found = [torch.autograd.grad(loss(y), given, retain_graph=True) for y in (ours, exact)]
            torch.testing.assert_close(*found)


def test_autocast_and_switching_onednn_off_keep_torchs_own_product():
    layer, rows = onednn.Linear(4, 4), torch.randn(2, 4)
    assert "_Linear" in layer(rows).grad_fn.name()
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(rows).dtype == torch.bfloat16
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        assert "Addmm" in layer(rows).grad_fn.name()


@pytest.mark.parametrize("is_masked", [False, True])
def test_attention_by_head_is_torchs(is_masked):
    torch.manual_seed(0)
    query, key, value = (torch.randn(2, n, 3, 8).transpose(1, 2) for n in (5, *[onednn.LONG] * 2))
    mask = torch.rand(2, 1, 1, onednn.LONG) < 0.5 if is_masked else None
    exact = functional.scaled_dot_product_attention(query, key, value, mask)
    torch.testing.assert_close(onednn.attention(query, key, value, mask), exact)


def test_attention_takes_float16_which_onednn_may_lack():
    parts = torch.randn(3, 1, 2, onednn.LONG, 8, generator=torch.Generator().manual_seed(0)).half()
    assert onednn.attention(*parts).equal(functional.scaled_dot_product_attention(*parts))
