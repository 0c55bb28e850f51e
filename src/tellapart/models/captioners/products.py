"""Linear layers for captions, which make no matrix product twice, and few small ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.models.captioners.base import skips_padding

Tape = list[tuple[Tensor, Tensor]]  # each use's input, and the gradient of its output


class Remembering(nn.Module):
    """Makes one product a word. Those made to draw a caption also serve to score it."""

    drawn: list[Tensor] | None = None  # its outputs, step by step
    known: Iterator[Tensor] | None = None

    def product(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.known is not None:
            known: Tensor = _Known.apply(input, weight, bias, self.known)  # type: ignore[no-untyped-call]
            return known
        output = functional.linear(input, weight, bias)
        if self.drawn is not None:
            self.drawn.append(output.flatten(0, -2))
        return output


class WordLinear(Remembering, nn.Linear):
    """When captions are scored, it gets all their words at once."""

    def forward(self, input: Tensor) -> Tensor:
        return self.product(input, self.weight, self.bias)


class StepLinear(Remembering, nn.Linear):
    """For use at every word. Its weight gradient is one product for all words.

    Left to itself, autograd makes a weight-sized gradient for each word and adds them up. For an
    LSTM on a batch of 50 captions, moving those costs about as much as the products themselves.
    """

    recording: tuple[Tensor, Tape] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.recording is None:
            return self.product(input, self.weight, self.bias)
        output = self.product(input, self.weight.detach(), self.bias)
        recorded: Tensor = _Use.apply(output, input.detach(), *self.recording)  # type: ignore[no-untyped-call]
        return recorded


Drawn = dict[Remembering, list[Tensor]]


@contextmanager
def remembering(model: nn.Module) -> Iterator[Drawn]:
    """Keeps each layer's outputs, where a step takes just the captions that have not ended."""
    layers = model.modules() if skips_padding(next(model.parameters())) else ()
    drawn: Drawn = {layer: [] for layer in layers if isinstance(layer, Remembering)}
    for layer, outputs in drawn.items():
        layer.drawn = outputs
    try:
        yield drawn
    finally:
        for layer in drawn:
            layer.drawn = None


@contextmanager
def recalling(drawn: Drawn, mask: Tensor, scored: int) -> Iterator[None]:
    """For scoring each image's first ``scored`` captions. ``mask`` has the words of all drawn."""
    if not drawn:
        yield
        return
    wanted = mask.clone()
    wanted[:, scored:] = False
    mask, wanted = mask.flatten(0, 1), wanted.flatten(0, 1)
    rows = [own[live].nonzero()[:, 0] for own, live in zip(wanted.T, mask.T, strict=True)]
    places = (wanted.flatten().cumsum(0) - 1).view_as(wanted)
    places_by_step = [place[own] for place, own in zip(places.T, wanted.T, strict=True)]
    for layer, outputs in drawn.items():
        if len(outputs) == len(rows):  # else an extension has other uses for the layer
            steps = map(torch.index_select, outputs, [0] * len(rows), rows)
            is_prefix_cached = isinstance(layer, StepLinear)
            layer.known = steps if is_prefix_cached else _at_once(steps, places_by_step)
    try:
        yield
    finally:
        for layer in drawn:
            layer.known = None


def _at_once(steps: Iterator[Tensor], places: list[Tensor]) -> Iterator[Tensor]:
    first = next(steps)
    words = first.new_empty(sum(map(len, places)), first.shape[-1])
    for own, step in zip(places, chain([first], steps), strict=True):
        words.index_copy_(0, own, step)
    yield words


class _Known(torch.autograd.Function):
    """A linear layer whose output is at hand."""

    @staticmethod
    def forward(
        context: Any, input: Tensor, weight: Tensor, _bias: Tensor | None, known: Iterator[Tensor]
    ) -> Tensor:
        context.save_for_backward(input, weight)
        return next(known).resize_(*input.shape[:-1], len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        input, weight = context.saved_tensors
        of_input, of_weight, of_bias, _ = context.needs_input_grad
        rows = gradient.flatten(0, -2)
        return (
            (rows @ weight).view(input.shape) if of_input else None,
            rows.T @ input.flatten(0, -2) if of_weight else None,
            rows.sum(0) if of_bias else None,
            None,
        )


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
