"""Show-Tell and FC: the pooled feature is the first input of an LSTM."""

import torch
from torch import nn
from torch.nn import functional

from tellapart.captioners.base import Memory, Sizes
from tellapart.captioners.dropout import Dropout
from tellapart.captioners.recurrent import Hidden, Recurrent, lstm, maxout_lstm
from tellapart.captioners.step_linear import StepLinear
from tellapart.config.schema import ModelConfig
from tellapart.vision.features import ImageBatch


class ShowTell(Recurrent):
    cell = staticmethod(lstm)
    gate_count = 4

    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes, self.gate_count)
        self.dropout = Dropout(config.dropout)
        self.project_pooled = nn.Linear(sizes.pooled, config.width)
        self.hidden_gates = StepLinear(config.width, self.gate_count * config.width, bias=False)
        # The image is read only once, so the forget gate starts open.
        nn.init.constant_(self.input_gates.bias[config.width : 2 * config.width], 3.0)

    def encode(self, images: ImageBatch) -> Memory:
        """The hidden state and the cell once the image has been read."""
        image = self.project_pooled(self.dropout(self.standardize_pooled(images.pooled)))
        image = functional.layer_norm(image, (self.width,))  # or it grows and saturates the gates
        return self.cell(self.input_gates(image), torch.zeros_like(image))

    def first_hidden(self, memory: Memory) -> Hidden:
        return memory

    def advance(self, memory: Memory, hidden: Hidden, word_gates: torch.Tensor) -> Hidden:
        output, cell = hidden
        return self.cell(word_gates + self.hidden_gates(output), cell)


class FC(ShowTell):
    cell = staticmethod(maxout_lstm)
    gate_count = 5
