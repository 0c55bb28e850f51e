"""Layers that compute what torch's own do, in less time on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    """Four decisions from each random number. At one each, drawing takes a tenth of a step."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        kept = min(max(1, round((1 - self.p) * LEVELS)), LEVELS - 1)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        return input * (draws < kept - LEVELS // 2).to(input.dtype).mul_(LEVELS / kept)


def chosen_log_probs(logits: Tensor, tokens: Tensor) -> Tensor:
    """The log-softmax of each row of ``logits``, at its token."""
    chosen: Tensor = _Chosen.apply(logits, tokens[:, None])  # type: ignore[no-untyped-call]
    return chosen[:, 0]


class _Chosen(torch.autograd.Function):
    """Autograd's backward pass would fill two more tensors of the logits' size."""

    @staticmethod
    def forward(context: Any, logits: Tensor, tokens: Tensor) -> Tensor:
        log_probs = logits.log_softmax(-1)
        context.save_for_backward(log_probs, tokens)
        return log_probs.gather(-1, tokens)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        log_probs, tokens = context.saved_tensors
        return log_probs.exp_().mul_(-gradient).scatter_add_(-1, tokens, gradient), None
