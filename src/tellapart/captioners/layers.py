"""Layers that compute what torch's own do, in less time on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Tape = list[tuple[Tensor, Tensor]]  # each use's input, and the gradient of its output
LEVELS = 2**16


class StepLinear(nn.Linear):
    """For use at every word. Its weight gradient is one product for all words.

    Left to itself, autograd makes a weight-sized gradient for each word and adds them up. For an
    LSTM on a batch of 50 captions, moving those costs about as much as the products themselves.
    """

    recording: tuple[Tensor, Tape] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.recording is None:
            return super().forward(input)
        output = functional.linear(input, self.weight.detach(), self.bias)
        recorded: Tensor = _Use.apply(output, input.detach(), *self.recording)  # type: ignore[no-untyped-call]
        return recorded


@contextmanager
def one_gradient_for_all_steps(model: nn.Module) -> Iterator[None]:
    layers = [layer for layer in model.modules() if isinstance(layer, StepLinear)]
    for layer in layers:
        tape: Tape = []
        layer.recording = _AllUses.apply(layer.weight, tape), tape  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        for layer in layers:
            layer.recording = None


class _Use(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, output: Tensor, input: Tensor, _link: Tensor, tape: Tape) -> Tensor:
        context.input, context.tape = input, tape
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        context.tape.append((context.input.flatten(0, -2), gradient.flatten(0, -2)))
        return gradient, None, None, None


class _AllUses(torch.autograd.Function):
    """Every `_Use` takes this one's output, so its backward pass comes after all of theirs."""

    @staticmethod
    def forward(context: Any, weight: Tensor, tape: Tape) -> Tensor:
        context.tape = tape
        return weight.new_empty(0)

    @staticmethod
    def backward(context: Any, _nothing: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = map(torch.cat, zip(*context.tape, strict=True))
        context.tape.clear()
        return gradients.T @ inputs.to(gradients.dtype), None


class Dropout(nn.Dropout):
    """Four decisions from each random number. At one each, drawing takes a tenth of a step."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        kept = min(max(1, round((1 - self.p) * LEVELS)), LEVELS - 1)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        return input * (draws < kept - LEVELS // 2).to(input.dtype) * (LEVELS / kept)
