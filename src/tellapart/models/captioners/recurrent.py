"""What the LSTM captioners share: the two cells, additive attention, and the loop over words."""

import math
from abc import abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.config.schema import ModelConfig
from tellapart.models.captioners.base import (
    Memory,
    Sizes,
    State,
    WordCaptioner,
    memory_of,
    skips_padding,
)
from tellapart.models.captioners.layers import Dropout
from tellapart.models.onednn import Linear, linear

Hidden = tuple[Tensor, ...]  # each (images, captions, width); the first is the output
INPUT_SPREAD = 0.3  # of a word vector's entries at the start


def lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Hidden state and cell, from the sums for three gates and a candidate."""
    width = cell.shape[-1]
    return _gated(gates[..., : 3 * width], gates[..., 3 * width :].tanh(), cell)


def maxout_lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """As `lstm`, with the larger of two candidates."""
    width = cell.shape[-1]
    candidate = torch.maximum(*gates[..., 3 * width :].chunk(2, dim=-1))
    return _gated(gates[..., : 3 * width], candidate, cell)


def _gated(gates: Tensor, candidate: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, keep, show = gates.sigmoid().chunk(3, dim=-1)
    cell = keep * cell + admit * candidate
    return show * cell.tanh(), cell


def projection(features: int, config: ModelConfig) -> nn.Module:
    return nn.Sequential(Linear(features, config.width), nn.ReLU(), Dropout(config.dropout))


class AdditiveAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.keys = Linear(config.width, config.attention_width)
        self.query = Linear(config.width, config.attention_width, bias=False)
        self.score = nn.Linear(config.attention_width, 1, bias=False)

    def forward(self, hidden: Tensor, regions: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        """The context, (images, captions, width). ``keys`` is ``self.keys(regions)``."""
        # tanh(x) = 2 sigmoid(2x) - 1. The softmax drops the constant, and sigmoid is faster.
        doubled = torch.add(2 * self.query(hidden)[:, :, None], keys[:, None], alpha=2)
        scores: Tensor = 2 * self.score(doubled.sigmoid_())
        return scores[..., 0].masked_fill(~mask[:, None], -torch.inf).softmax(-1) @ regions


class WordLayers(nn.Module):
    """From words to the LSTM's input, and from its output to the next word's logits."""

    def __init__(self, config: ModelConfig, vocabulary: int) -> None:
        super().__init__()
        spread = 0.5 / math.sqrt(config.width)
        self.dropout = Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.width) if config.tied_words else nn.Identity()
        self.input_scale = INPUT_SPREAD / spread if config.tied_words else 1.0
        # One matrix for the input and one for the output, or one for both.
        spreads = [spread] if config.tied_words else [INPUT_SPREAD, spread]
        self.matrices = nn.ParameterList(s * torch.randn(vocabulary, config.width) for s in spreads)
        self.bias = nn.Parameter(torch.zeros(vocabulary))

    def embed(self, tokens: Tensor) -> Tensor:
        words: Tensor = self.dropout(functional.embedding(tokens, self.matrices[0]))
        return self.input_scale * words

    def logits(self, outputs: Tensor) -> Tensor:
        return linear(self.dropout(self.norm(outputs)), self.matrices[-1], self.bias)


class Recurrent(WordCaptioner):
    """A captioner that is one `advance` a word."""

    def __init__(self, config: ModelConfig, sizes: Sizes, gate_count: int = 1) -> None:
        super().__init__(config, sizes)
        self.width = config.width
        self.words = WordLayers(config, sizes.vocabulary)
        self.input_gates = Linear(config.width, gate_count * config.width)

    @torch.no_grad()
    def fit_word_frequencies(self, tokens: Iterable[int]) -> None:
        """Without this start, the LSTM saturates its state to say which words are common."""
        counts = torch.bincount(torch.tensor([*tokens]), minlength=self.sizes.vocabulary) + 1
        self.words.bias.copy_(counts.log() - counts.log().mean())

    @abstractmethod
    def first_hidden(self, memory: Memory) -> Hidden:
        """Each part is (images, width)."""

    @abstractmethod
    def advance(self, memory: Memory, hidden: Hidden, word_gates: Tensor) -> Hidden: ...

    def next_logits(self, state: State, tokens: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        hidden = tuple(part.unflatten(0, tokens.shape) for part in state.history)
        hidden = hidden or self._start(state.memory, tokens.shape[1])
        hidden = self.advance(state.memory, hidden, self.input_gates(self.words.embed(tokens)))
        return self.words.logits(hidden[0]), tuple(part.flatten(0, 1) for part in hidden)

    def forced_logits(self, memory: Memory, inputs: Tensor, mask: Tensor) -> Tensor:
        is_read = mask.flip(-1).cumsum(-1).flip(-1) > 0
        is_read = is_read if skips_padding(mask) else torch.ones_like(mask)
        gates = self.input_gates(self.words.embed(inputs)[is_read])
        places = is_read.flatten().cumsum(0).view_as(mask) - 1
        by_step = places.movedim(-1, 0)[is_read.movedim(-1, 0)]
        outputs = self._outputs(memory, gates.index_select(0, by_step), is_read)
        return self.words.logits(outputs.index_select(0, by_step.argsort()[mask[is_read]]))

    def _outputs(self, memory: Memory, gates: Tensor, is_read: Tensor) -> Tensor:
        """``gates`` and the outputs have all first words, then all second words, and so on."""
        captions, is_read = is_read.shape[1], is_read.flatten(0, 1)
        own, hidden = memory, self._start(memory, captions)
        rows, outputs = torch.arange(len(is_read), device=gates.device), []
        counts = list(filter(None, is_read.sum(0).tolist()))
        for position, word_gates in enumerate(gates.split(counts)):
            if len(word_gates) < len(rows):
                kept = is_read[rows, position].nonzero()[:, 0]
                rows = rows[kept]
                own = memory_of(memory, rows, captions)
                hidden = tuple(part.flatten(0, 1).index_select(0, kept)[:, None] for part in hidden)
            hidden = self.advance(own, hidden, word_gates.unflatten(0, hidden[0].shape[:2]))
            outputs.append(hidden[0].flatten(0, 1))
        return torch.cat(outputs)

    def _start(self, memory: Memory, captions: int) -> Hidden:
        # Given an expanded view, a linear layer would copy its weight for every image.
        return tuple(part[:, None].repeat(1, captions, 1) for part in self.first_hidden(memory))
