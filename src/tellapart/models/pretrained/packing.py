"""Faster frozen layers on an x86 CPU, by oneDNN, which ships with torch."""

from collections.abc import Callable
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from tellapart.core.config import CAPTION_MODEL, CHECKER, SIGLIP
from tellapart.models import onednn

INT8 = "int8"
HOLD_IN_INT8 = (CAPTION_MODEL, CHECKER, SIGLIP)  # by benchmarks.speed.encoders
# Layers of other families may read a weight directly, which a packed layer does not have.
FAMILIES = ("blip", "clip", "dinov2", "idefics3", "llava", "siglip", "siglip2", "vit")
ROWS = 64  # that the layout is chosen for; any number works
BLOCK = 32
ROTATION = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)
ZERO = 128  # inputs are unsigned bytes


class PackedLinear(nn.Module):
    """torch's default product lays the weights out anew in each call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), ROWS)
        self._bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        return onednn.product(inputs, self._weight, self._bias)


class Int8Linear(nn.Module):
    """Each row of weights and of inputs has its own scale, so no row changes another.

    Both are rotated first, which keeps their product and spreads out the few huge channels that
    would set the scale (QuaRot, Ashkboos et al. 2024).
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = _rotated(linear.weight.detach())
        # Without VNNI, two neighbours' products are added in 16 bits, which must not overflow.
        scales = torch.maximum(_scales(weight), _scales(weight[:, ::2] + weight[:, 1::2]))
        whole, scales = weight.div_(scales).round_(), scales[:, 0]
        packed = torch.ops.onednn.qlinear_prepack(whole.char(), [ROWS, linear.in_features])
        # ZERO is taken off by a bias, since oneDNN would sum the weights for it in each call.
        self._weight = packed, scales, torch.zeros(1).long(), -ZERO * whole.sum(1) * scales
        self._bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = _rotated(inputs)
        scales = _scales(rows)
        # A cast rounds down, and is faster by way of int32.
        whole = rows.mul_(1 / scales).add_(ZERO + 0.5).int().byte()
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, *self._weight, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], -1)


def _rotated(rows: Tensor) -> Tensor:
    return onednn.product(rows.reshape(-1, BLOCK), ROTATION).view(-1, rows.shape[-1])


def _scales(rows: Tensor) -> Tensor:
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    return largest.clamp_(min=1e-30) / 127


def frozen_precision(name: str, precision: str, device: torch.device) -> str:
    """``auto`` is int8 where that is known to change next to nothing, else float32."""
    if precision != "auto":
        return precision
    return INT8 if name in HOLD_IN_INT8 and _has_onednn(device) else "float32"


def pack(model: Any, precision: str, part: str = "") -> None:
    """For inference only. It takes the stacks of layers, since other weights are read directly.

    Weights are read from their file on first use, so those outside ``part`` take no memory.
    """
    is_known = model.config.model_type in FAMILIES
    packable = INT8, "float32", *["bfloat16"] * onednn.gains(next(model.parameters()))
    if not (is_known and precision in packable and _has_onednn(model.device)):
        return
    if model.config.model_type == "idefics3":
        _attend_by_head(model.config.vision_config)
    modules = getattr(model, part, model).modules()
    for stack in [module for module in modules if isinstance(module, nn.ModuleList)]:
        for depth, layer in enumerate(stack):
            # The first layer would cause a third of all the error.
            _replace_linears(layer, Int8Linear if precision == INT8 and depth else PackedLinear)


def _attend_by_head(config: Any) -> None:
    from transformers import AttentionInterface, AttentionMaskInterface

    def attend(_layer: nn.Module, *parts: Tensor, **_: object) -> tuple[Tensor, None]:
        return onednn.attention(*parts).transpose(1, 2), None

    AttentionInterface.register("tellapart", attend)
    AttentionMaskInterface.register("tellapart", AttentionMaskInterface()["sdpa"])
    config._attn_implementation = "tellapart"


def _has_onednn(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def _replace_linears(parent: nn.Module, kind: Callable[[nn.Linear], nn.Module]) -> None:
    for name, child in parent.named_children():
        if type(child) is nn.Linear:
            setattr(parent, name, kind(child))
        else:
            _replace_linears(child, kind)
