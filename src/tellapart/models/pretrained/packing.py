"""Faster frozen layers on a CPU: weights laid out once for oneDNN, which ships with torch."""

import torch
from torch import Tensor, nn

ROWS = 64  # that the layout is chosen for; any number works


class PackedLinear(nn.Module):
    """torch's default product lays the weights out anew in each call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), ROWS)
        self._bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        outputs: Tensor = product(inputs, self._weight, self._bias, "none", [], "")
        return outputs


def pack(model: nn.Module) -> None:
    """For inference only. It takes the stacks of layers, since other weights are read directly."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    for parent in [module for stack in stacks for module in stack.modules()]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.weight.is_cpu and child.weight.itemsize == 4:
                setattr(parent, name, PackedLinear(child))
