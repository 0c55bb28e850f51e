"""The papers' LSTM captioners: Show-Tell, FC, Att2in and UpDown."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.config.schema import ModelConfig
from tellapart.models.captioners.base import Memory, Sizes
from tellapart.models.captioners.layers import Dropout
from tellapart.models.captioners.recurrent import (
    AdditiveAttention,
    Hidden,
    Recurrent,
    lstm,
    maxout_lstm,
    projection,
)
from tellapart.models.features.images import ImageBatch
from tellapart.models.onednn import Linear


class ShowTell(Recurrent):
    """The pooled feature is the first input of an LSTM."""

    cell = staticmethod(lstm)
    gate_count = 4

    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes, self.gate_count)
        self.dropout = Dropout(config.dropout)
        self.project_pooled = Linear(sizes.pooled, config.width)
        self.hidden_gates = Linear(config.width, self.gate_count * config.width, bias=False)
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
    """Show-Tell with a maxout LSTM."""

    cell = staticmethod(maxout_lstm)
    gate_count = 5


class Att2in(Recurrent):
    """A maxout LSTM whose attention feeds only the cell's two candidates."""

    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes, gate_count=5)
        self.project_regions = projection(sizes.region, config)
        self.attention = AdditiveAttention(config)
        self.hidden_gates = Linear(config.width, 5 * config.width, bias=False)
        self.context_candidates = Linear(config.width, 2 * config.width, bias=False)

    def encode(self, images: ImageBatch) -> Memory:
        regions = self.project_regions(self.standardize_regions(images.regions))
        return regions, self.attention.keys(regions), images.region_mask

    def first_hidden(self, memory: Memory) -> Hidden:
        return (memory[0].new_zeros(len(memory[0]), self.width),) * 2

    def advance(self, memory: Memory, hidden: Hidden, word_gates: Tensor) -> Hidden:
        output, cell = hidden
        candidates = self.context_candidates(self.attention(output, *memory))
        context_gates = functional.pad(candidates, (3 * self.width, 0))
        return maxout_lstm(word_gates + self.hidden_gates(output) + context_gates, cell)


class UpDown(Recurrent):
    """CS-GD's TDA: an attention LSTM that chooses regions for a language LSTM."""

    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes, gate_count=4)
        width = config.width
        self.project_pooled = projection(sizes.pooled, config)
        self.project_regions = projection(sizes.region, config)
        self.attention = AdditiveAttention(config)
        # The attention LSTM's input is split by source, so that the image's share is made once.
        self.image_gates = Linear(width, 4 * width, bias=False)
        self.hidden_gates = Linear(2 * width, 4 * width, bias=False)
        self.language_gates = Linear(3 * width, 4 * width)

    def encode(self, images: ImageBatch) -> Memory:
        image_gates = self.image_gates(self.project_pooled(self.standardize_pooled(images.pooled)))
        regions = self.project_regions(self.standardize_regions(images.regions))
        return image_gates[:, None], regions, self.attention.keys(regions), images.region_mask

    def first_hidden(self, memory: Memory) -> Hidden:
        return (memory[0].new_zeros(len(memory[0]), self.width),) * 4

    def advance(self, memory: Memory, hidden: Hidden, word_gates: Tensor) -> Hidden:
        image_gates, *regions = memory
        language, language_cell, attending, attending_cell = hidden
        gates = word_gates + image_gates + self.hidden_gates(torch.cat([language, attending], -1))
        attending, attending_cell = lstm(gates, attending_cell)
        context = self.attention(attending, *regions)
        gates = self.language_gates(torch.cat([context, attending, language], -1))
        return *lstm(gates, language_cell), attending, attending_cell
