"""Att2in: a maxout LSTM whose attention feeds only the cell's two candidates."""

from torch import Tensor
from torch.nn import functional

from tellapart.captioners.base import Memory, Sizes
from tellapart.captioners.recurrent import (
    AdditiveAttention,
    Hidden,
    Recurrent,
    maxout_lstm,
    projection,
)
from tellapart.captioners.step_linear import StepLinear
from tellapart.config.schema import ModelConfig
from tellapart.vision.features import ImageBatch


class Att2in(Recurrent):
    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes, gate_count=5)
        self.project_regions = projection(sizes.region, config)
        self.attention = AdditiveAttention(config)
        self.hidden_gates = StepLinear(config.width, 5 * config.width, bias=False)
        self.context_candidates = StepLinear(config.width, 2 * config.width, bias=False)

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
