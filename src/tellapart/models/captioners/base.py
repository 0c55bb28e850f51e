"""What the search loop and the objectives need from a captioner.

Captions are laid out as (images, captions an image, words), so an image is encoded once however
many references, samples or beams it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.config.schema import Config, ModelConfig
from tellapart.core.registry import CAPTIONERS, Registered
from tellapart.core.storage import write_bytes
from tellapart.models.captioners.layers import chosen_log_probs
from tellapart.models.devices import resolve_precision
from tellapart.models.features.encoders import EncoderSpec
from tellapart.models.features.images import ImageBatch, Standardize
from tellapart.text.codec import Codec, WordCodec
from tellapart.text.vocabulary import END, UNKNOWN, Vocabulary

Memory = tuple[Tensor, ...]  # encoded images; each tensor has one row an image

WEIGHTS = "model.safetensors"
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


@dataclass(frozen=True)
class ThinnedState(State):
    """Its history lacks the captions that have ended."""

    places: Tensor = field(kw_only=True)  # each caption's row in the history

    def select(self, rows: Tensor) -> "ThinnedState":
        return replace(self, places=self.places[rows])


@dataclass(frozen=True)
class Blueprint:
    """What a captioner is built from, for training or from its folder."""

    config: Config
    vocabulary: Vocabulary
    encoder: EncoderSpec
    device: torch.device


class Captioner(nn.Module, Registered, ABC):
    """Each kind builds, saves and loads itself, and brings its codec."""

    registry = CAPTIONERS
    captions_per_pass = 300  # when decoding
    keeps_a_listener = True  # in its folder, to choose among its captions

    @classmethod
    def check(cls, config: Config) -> None:
        """Refuse settings that cannot work, before the wait for features."""

    @classmethod
    def training_precision(cls, config: Config, device: torch.device) -> str:
        return config.precision

    @classmethod
    @abstractmethod
    def untrained(cls, plan: Blueprint, images: ImageBatch, tokens: Iterable[int]) -> Self:
        """``images`` is a sample of the training images; ``tokens`` are all training words."""

    @classmethod
    @abstractmethod
    def load(cls, plan: Blueprint, folder: Path, description: Mapping[str, Any]) -> Self: ...

    @abstractmethod
    def save(self, folder: Path, encoder: EncoderSpec) -> dict[str, Any]:
        """Write the weights, and return what `load` needs to find in the description."""

    @abstractmethod
    def codec_for(self, vocabulary: Vocabulary) -> Codec: ...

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
        chosen = chosen_log_probs(logits, tokens[scored])
        chosen = chosen.to(torch.promote_types(chosen.dtype, torch.float32))
        return chosen.new_zeros(mask.shape).masked_scatter(scored, chosen).where(mask, 0)


class WordCaptioner(Captioner):
    """Trained from the start on our own words, and on any encoder's features."""

    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.standardize_pooled = Standardize(sizes.pooled)
        self.standardize_regions = Standardize(sizes.region)

    @classmethod
    def training_precision(cls, config: Config, device: torch.device) -> str:
        return resolve_precision(config.precision, device, config.model.width)

    @classmethod
    def untrained(cls, plan: Blueprint, images: ImageBatch, tokens: Iterable[int]) -> Self:
        sizes = Sizes(len(plan.vocabulary), images.pooled.shape[-1], images.regions.shape[-1])
        captioner = cls(plan.config.model, sizes).to(plan.device)
        captioner.fit_feature_scale(images)
        captioner.fit_word_frequencies(tokens)
        return captioner

    @classmethod
    def load(cls, plan: Blueprint, folder: Path, description: Mapping[str, Any]) -> Self:
        sizes = Sizes(**description["sizes"])
        if len(plan.vocabulary) != sizes.vocabulary:
            raise ValueError("the vocabulary does not fit the weights")
        captioner = cls(plan.config.model, sizes)
        captioner.load_weights(load_file(folder / WEIGHTS))
        return captioner.to(plan.device)

    def save(self, folder: Path, encoder: EncoderSpec) -> dict[str, Any]:
        write_bytes(folder / WEIGHTS, save(self.weights()))
        return {"sizes": asdict(self.sizes)}

    def codec_for(self, vocabulary: Vocabulary) -> Codec:
        return WordCodec(vocabulary)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        """A caption that has ended may be skipped, and its row then means nothing."""
        is_thinned = isinstance(state, ThinnedState)
        if not (is_thinned or (state.position and skips_padding(tokens) and END in tokens)):
            return super().step(state, tokens)
        live = (tokens.flatten() != END).nonzero()[:, 0]
        log_probs = torch.zeros(tokens.numel(), self.sizes.vocabulary)
        places, history = torch.zeros_like(tokens.flatten()), state.history
        if len(live):
            own = State(memory_of(state.memory, live, tokens.shape[1]), history, state.position)
            own = own.select(state.places[live] if isinstance(state, ThinnedState) else live)
            found, after = super().step(own, tokens.flatten()[live, None])
            log_probs.index_copy_(0, live, found[:, 0])
            places[live], history = torch.arange(len(live)), after.history
        thinned = ThinnedState(state.memory, history, state.position + 1, places=places)
        return log_probs.unflatten(0, tokens.shape), thinned

    def fit_word_frequencies(self, tokens: Iterable[int]) -> None:
        """A chance to start from how common each word is."""

    def fit_feature_scale(self, images: ImageBatch) -> None:
        self.standardize_pooled.fit(images.pooled)
        self.standardize_regions.fit(images.regions[images.region_mask])


def skips_padding(tensor: Tensor) -> bool:
    """Whether, on this tensor's device, each step leaves out the captions that have ended.

    A GPU would have to be waited for, and oneDNN compiles a bfloat16 product for each size.
    """
    return tensor.is_cpu and not torch.is_autocast_enabled("cpu")


def memory_of(memory: Memory, rows: Tensor, captions: int) -> Memory:
    """For these rows of a batch with ``captions`` an image, each as an image of its own."""
    return tuple(part.index_select(0, rows // captions) for part in memory)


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
