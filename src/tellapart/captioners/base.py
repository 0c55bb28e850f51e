"""What the search loop and the objectives need from a captioner.

Captions are laid out as (images, captions an image, words), so an image is encoded once however
many references, samples or beams it has.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.text.vocabulary import END, UNKNOWN
from tellapart.vision.features import ImageBatch
from tellapart.vision.standardize import Standardize

Memory = tuple[Tensor, ...]  # encoded images; each tensor has one row an image

WORDS_PER_BLOCK = 64


@dataclass(frozen=True)
class Sizes:
    """The sizes that the data sets."""

    vocabulary: int
    pooled: int
    region: int


@dataclass(frozen=True)
class State:
    memory: Memory
    history: tuple[Tensor, ...] = ()  # each tensor has one row a caption
    position: int = 0

    @property
    def image_rows(self) -> Tensor:
        return torch.arange(len(self.memory[0]), device=self.memory[0].device)

    def select(self, rows: Tensor) -> "State":
        """Continue from these captions. Each must stay with its own image."""
        return replace(self, history=tuple(part.index_select(0, rows) for part in self.history))


class Captioner(nn.Module, ABC):
    captions_per_pass = 300  # when decoding

    @abstractmethod
    def encode(self, images: ImageBatch) -> Memory: ...

    @abstractmethod
    def next_logits(self, state: State, tokens: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """After ``tokens`` (images, captions): logits (images, captions, vocabulary), history."""

    @abstractmethod
    def forced_logits(self, memory: Memory, inputs: Tensor, mask: Tensor) -> Tensor:
        """Logits (words, vocabulary) after each of the ``inputs`` that ``mask`` keeps."""

    def weights(self) -> dict[str, Tensor]:
        """All that training changes."""
        return self.state_dict()

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def start(self, memory: Memory) -> State:
        return State(memory)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        """Log-probabilities of the next token, and the state after ``tokens``."""
        logits, history = self.next_logits(state, tokens)
        _forbid_unusable(logits, logits.new_full((), state.position == 0, dtype=torch.bool))
        log_probs = logits.log_softmax(-1, dtype=torch.float32)
        return log_probs, State(state.memory, history, state.position + 1)

    def log_probs(
        self, memory: Memory, tokens: Tensor, mask: Tensor, *, as_generated: bool = False
    ) -> Tensor:
        """Teacher-forced log p of each token, (images, captions, words); 0 outside ``mask``.

        ``as_generated`` gives the distribution that `step` draws from, as a policy gradient needs.
        """
        inputs = functional.pad(tokens[..., :-1], (1, 0), value=END)
        scored = _rounded_up(mask) if mask.is_cpu and torch.is_autocast_enabled("cpu") else mask
        logits = self.forced_logits(memory, inputs, scored)
        if as_generated:
            _forbid_unusable(logits, scored.nonzero()[:, -1] == 0)
        chosen = logits.log_softmax(-1).gather(-1, tokens[scored][:, None])
        chosen = chosen.to(torch.promote_types(chosen.dtype, torch.float32))
        return chosen.new_zeros(mask.shape).masked_scatter(scored, chosen).where(mask, 0)


class WordCaptioner(Captioner):
    """Trained from the start on our own words, and on any encoder's features."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.standardize_pooled = Standardize(sizes.pooled)
        self.standardize_regions = Standardize(sizes.region)

    def fit_feature_scale(self, images: ImageBatch) -> None:
        self.standardize_pooled.fit(images.pooled)
        self.standardize_regions.fit(images.regions[images.region_mask])


def _rounded_up(mask: Tensor) -> Tensor:
    """With a little of the padding: oneDNN compiles a bfloat16 product for each number of rows."""
    spare = -mask.sum() % WORDS_PER_BLOCK
    return mask | ((~mask).flatten().cumsum(0) <= spare).view_as(mask)


def _forbid_unusable(logits: Tensor, is_first_word: Tensor) -> None:
    """Generation never gives the unknown word, or an empty caption."""
    # Not recorded for the backward pass: a token of probability 0 gets no gradient anyway.
    with torch.no_grad():
        logits[..., UNKNOWN] = -torch.inf
        logits[..., END].masked_fill_(is_first_word, -torch.inf)
