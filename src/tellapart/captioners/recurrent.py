"""What the LSTM captioners share: the two cells, additive attention, and the loop over words."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tellapart.captioners.base import Memory, Sizes, State, WordCaptioner
from tellapart.captioners.dropout import Dropout
from tellapart.captioners.step_linear import StepLinear, one_gradient_for_all_steps
from tellapart.config.schema import ModelConfig

Hidden = tuple[Tensor, ...]  # each (images, captions, width); the first is the output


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
    return nn.Sequential(nn.Linear(features, config.width), nn.ReLU(), Dropout(config.dropout))


class AdditiveAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.keys = nn.Linear(config.width, config.attention_width)
        self.query = StepLinear(config.width, config.attention_width, bias=False)
        self.score = nn.Linear(config.attention_width, 1, bias=False)

    def forward(self, hidden: Tensor, regions: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        """The context, (images, captions, width). ``keys`` is ``self.keys(regions)``."""
        # tanh(x) = 2 sigmoid(2x) - 1. The softmax drops the constant, and sigmoid is faster.
        doubled = 2 * keys[:, None] + 2 * self.query(hidden)[:, :, None]
        scores: Tensor = 2 * self.score(doubled.sigmoid_())
        return scores[..., 0].masked_fill(~mask[:, None], -torch.inf).softmax(-1) @ regions


class Recurrent(WordCaptioner):
    """A captioner that is one `advance` a word."""

    def __init__(self, config: ModelConfig, sizes: Sizes, gate_count: int) -> None:
        super().__init__(sizes)
        self.width = config.width
        self.dropout = Dropout(config.dropout)
        self.embedding = nn.Embedding(sizes.vocabulary, config.width)
        self.input_gates = nn.Linear(config.width, gate_count * config.width)
        self.output = nn.Linear(config.width, sizes.vocabulary)
        nn.init.normal_(self.embedding.weight, std=0.3)

    @torch.no_grad()
    def fit_word_frequencies(self, tokens: Sequence[int]) -> None:
        """Without this start, the LSTM saturates its state to say which words are common."""
        counts = torch.bincount(torch.tensor(tokens), minlength=self.sizes.vocabulary) + 1
        self.output.bias.copy_(counts.log() - counts.log().mean())

    @abstractmethod
    def first_hidden(self, memory: Memory) -> Hidden:
        """Each part is (images, width)."""

    @abstractmethod
    def advance(self, memory: Memory, hidden: Hidden, word_gates: Tensor) -> Hidden: ...

    def next_logits(self, state: State, tokens: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        hidden = tuple(part.unflatten(0, tokens.shape) for part in state.history)
        hidden = hidden or self._start(state.memory, tokens.shape[1])
        hidden = self.advance(state.memory, hidden, self._word_gates(tokens))
        return self.output(self.dropout(hidden[0])), tuple(part.flatten(0, 1) for part in hidden)

    def forced_logits(self, memory: Memory, inputs: Tensor, mask: Tensor) -> Tensor:
        hidden = self._start(memory, inputs.shape[1])
        outputs = []
        with one_gradient_for_all_steps(self):
            for word_gates in self._word_gates(inputs).unbind(2):
                hidden = self.advance(memory, hidden, word_gates)
                outputs.append(hidden[0])
        logits: Tensor = self.output(self.dropout(torch.stack(outputs, dim=2)[mask]))
        return logits

    def _start(self, memory: Memory, captions: int) -> Hidden:
        # Given an expanded view, a linear layer would copy its weight for every image.
        return tuple(part[:, None].repeat(1, captions, 1) for part in self.first_hidden(memory))

    def _word_gates(self, tokens: Tensor) -> Tensor:
        gates: Tensor = self.input_gates(self.dropout(self.embedding(tokens)))
        return gates
