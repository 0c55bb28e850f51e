"""The rules that the emulated device claims. With ``--gpu=cuda``, CUDA is held to them too."""

import copy
import inspect

import pytest
import torch

from tellapart.models.features.images import Standardize


@pytest.fixture
def x(gpu):
    return torch.arange(6.0, device=gpu)


@pytest.mark.parametrize(
    "code",
    [
        "x + torch.ones(6)",
        "torch.ones(6).add_(x)",
        "torch.tensor(1.0).add_(x[0])",
        "torch.stack([x[0], torch.tensor(1.0)])",
        "x.gather(0, torch.tensor([1]))",
        "torch.ones(6)[x.long()]",
        "torch.nn.Linear(6, 2)(x)",
        "torch.nn.functional.embedding(torch.tensor([0]), x[:, None])",
        "torch.nn.utils.rnn.pack_padded_sequence(x[:, None], x[1:2].long())",
        "x.uniform_(generator=torch.Generator())",
        "x.numpy()",
        "x.__array__()",
    ],
)
def test_it_refuses(code, x):
    eval(code, globals(), {"x": x.cpu()})
    with pytest.raises((RuntimeError, TypeError), match=r"device|CPU"):
        eval(code)


WAITING = [
    *("x[1].item()", "x.tolist()", "bool(x[1])", "x.cpu()", "x.equal(x)", "x.nonzero()"),
    *("x[x > 2]", "x.masked_select(x > 2)", "x.unique()", "x.long().bincount()"),
    *("x.repeat_interleave(x.long())", "x[torch.tensor([1])]", "x[[1, 2]]", "x.new_tensor([1])"),
]
FREE = [
    *("x * torch.tensor(2.0)", "x % 2", "x[x.long()]", "x.where(x > 2, 0)", "x.topk(2).values"),
    *("x.repeat_interleave(2)", "x.repeat_interleave(x.long(), output_size=15)"),
    *("torch.ones(2).pin_memory().to(x.device, non_blocking=True)", "copy.deepcopy(x)"),
]


@pytest.mark.parametrize("code", WAITING + FREE)
def test_it_waits_where_cuda_does(code, x, waits):
    with waits() as lines:
        found = eval(code, {"x": x, "torch": torch, "copy": copy})
    assert lines.total() == (code in WAITING)
    expected = eval(code, globals(), {"x": x.cpu()})
    assert torch.as_tensor(found).tolist() == torch.as_tensor(expected).tolist()


def test_a_wait_is_put_down_to_the_products_line(x, waits):
    with waits() as lines:
        Standardize(1).to(x.device).fit(x[:, None])
    source, first = inspect.getsourcelines(Standardize.fit)
    line = first + next(place for place, text in enumerate(source) if "float(" in text)
    assert lines[f"models/features/images.py:{line} _local_scalar_dense"] == 1


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_autocast_halves_products_and_widens_sums(half, x):
    with torch.autocast(x.device.type, half):
        product = x[:, None] @ x[None]
        types = [each.dtype for each in (product, product.relu(), product.log_softmax(0), x.cpu())]
    assert types == [half, half, torch.float32, torch.float32]
