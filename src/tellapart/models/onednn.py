"""Products by oneDNN, which ships with torch. On AMD, torch's default leaves AVX-512 unused."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LONG = 512  # tokens, from which attention gains


def gains(tensor: Tensor) -> bool:
    """Whether oneDNN's products beat the default ones on this tensor's device."""
    return tensor.is_cpu and _is_amd_with_avx512() and bool(torch.backends.mkldnn.enabled)


@cache
def _is_amd_with_avx512() -> bool:
    has: Any = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch names no maker
    return bool(has.get("avx512_bf16")) and "AMD" in has["cpu_name"]


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, with no gradient."""
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return outputs


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    """For frozen models. All are (batch, heads, tokens, width)."""
    is_taken = gains(query) and query.dtype != torch.float16  # oneDNN has no float16 on AMD
    if not (is_taken and mask is None and key.shape[2] >= LONG):
        return functional.scaled_dot_product_attention(query, key, value, mask)
    parts = query * query.shape[-1] ** -0.5, key, value.mT
    heads = zip(*(part.flatten(0, 1).contiguous() for part in parts), strict=True)
    # One head's scores stay in the cache.
    return torch.stack([product(product(q, k).softmax(-1), v) for q, k, v in heads]).view_as(query)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_float32 = rows.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (is_float32 and gains(rows) and rows.numel()):
        return functional.linear(rows, weight, bias)
    flat = rows.reshape(-1, rows.shape[-1])
    outputs: Tensor = _Linear.apply(flat, weight, bias)  # type: ignore[no-untyped-call]
    return outputs if rows.ndim == 2 else outputs.view(*rows.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), needs = context.saved_tensors, context.needs_input_grad
        return (
            product(gradient, weight.T) if needs[0] else None,
            product(gradient.T, rows.T) if needs[1] else None,
            gradient.sum(0) if needs[2] else None,
        )
