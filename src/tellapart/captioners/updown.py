"""UpDown, CS-GD's TDA: an attention LSTM that chooses regions for a language LSTM."""

import torch
from torch import Tensor, nn

from tellapart.captioners.base import Memory, Sizes
from tellapart.captioners.recurrent import AdditiveAttention, Hidden, Recurrent, lstm, projection
from tellapart.captioners.step_linear import StepLinear
from tellapart.config.schema import ModelConfig
from tellapart.vision.features import ImageBatch


class UpDown(Recurrent):
    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes, gate_count=4)
        width = config.width
        self.project_pooled = projection(sizes.pooled, config)
        self.project_regions = projection(sizes.region, config)
        self.attention = AdditiveAttention(config)
        # The attention LSTM's input is split by source, so that the image's share is made once.
        self.image_gates = nn.Linear(width, 4 * width, bias=False)
        self.hidden_gates = StepLinear(2 * width, 4 * width, bias=False)
        self.language_gates = StepLinear(3 * width, 4 * width)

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
