"""What similar sets, rewards and recall need from a listener."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

from tellapart.core.config.schema import ListenerConfig
from tellapart.core.errors import ConfigError, warn
from tellapart.core.registry import LISTENERS, Registered
from tellapart.models.features.images import Features, ImageBatch, Standardize
from tellapart.text.tokenizer import tokenize_all
from tellapart.text.vocabulary import END, Vocabulary

MAX_WORDS = 64
ROWS_PER_PASS = 512


class JointSpace(Protocol):
    """A listener whose score is a cosine, so that each side is embedded once and kept."""

    # The lead over its look-alikes from which a caption that this listener chose is trusted.
    clear_margin: float

    def embed_images(self, features: Features) -> Tensor:
        """Unit vectors, (images, width)."""

    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        """Unit vectors, (captions, width)."""


class TrainableListener(nn.Module, Registered, ABC):
    """Embeddings of our own words, and a linear map of the image features.

    One that must see each pair, as SCAN does, can only make similar sets.
    """

    registry = LISTENERS

    def __init__(self, config: ListenerConfig, vocabulary: Vocabulary, features: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.standardize = Standardize(features)
        self.image_map = nn.Linear(features, config.width)
        self.embedding = nn.Embedding(len(vocabulary), self.word_width(config))
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)

    @staticmethod
    def word_width(config: ListenerConfig) -> int:
        return config.word_width

    @staticmethod
    @abstractmethod
    def features_of(images: ImageBatch) -> Tensor:
        """The features that this listener reads, (samples, width)."""

    @abstractmethod
    def forward(self, images: ImageBatch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Scores, (images, sentences)."""

    def weights(self) -> dict[str, Tensor]:
        # Copies: cuDNN keeps a GRU's weights in one buffer, which safetensors refuses.
        return {name: tensor.clone() for name, tensor in self.state_dict().items()}

    def word_vectors(self, sentences: Sequence[Sequence[str]]) -> tuple[Tensor, Tensor]:
        """(sentences, longest, width), zero on padding; and the sentences' lengths."""
        encoded = [self.vocabulary.encode(one[:MAX_WORDS], MAX_WORDS + 1) for one in sentences]
        tokens, mask = padded_tokens(encoded, self.embedding.weight.device)
        return self.embedding(tokens) * mask[..., None], torch.tensor(list(map(len, encoded)))


class Listener(TrainableListener):
    """One vector for an image and one for a caption. Their cosine is the score (DCR eq. 2)."""

    clear_margin = 0.02

    @abstractmethod
    def read_words(self, words: Tensor, lengths: Tensor) -> Tensor:
        """(sentences, width), from `word_vectors`."""

    @staticmethod
    def features_of(images: ImageBatch) -> Tensor:
        return images.pooled

    def forward(self, images: ImageBatch, sentences: Sequence[Sequence[str]]) -> Tensor:
        return self.image_vectors(images) @ self.sentence_vectors(sentences).T

    def image_vectors(self, images: ImageBatch) -> Tensor:
        return functional.normalize(self.image_map(self.standardize(images.pooled)), dim=-1)

    def sentence_vectors(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        return functional.normalize(self.read_words(*self.word_vectors(sentences)), dim=-1)

    @torch.no_grad()
    def word_directions(self) -> Tensor:
        """What each token adds to an empty caption's vector, with a mean square length of 1."""
        alone = [[], [], *([word] for word in self.vocabulary.words)]  # END and UNKNOWN add nothing
        vectors = self.read_words(*self.word_vectors(alone))
        return (added := vectors - vectors[END]) / added.square().sum(1).mean().sqrt()

    @torch.no_grad()
    def embed_images(self, features: Features) -> Tensor:
        return torch.cat([self.image_vectors(batch) for batch in features.batches(ROWS_PER_PASS)])

    @torch.no_grad()
    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        sentences = tokenize_all(captions)
        warn_of_cuts("The listener", map(len, sentences), MAX_WORDS, "words")
        starts = range(0, len(captions), ROWS_PER_PASS)
        chunks = (sentences[first : first + ROWS_PER_PASS] for first in starts)
        return torch.cat([self.sentence_vectors(chunk) for chunk in chunks])


def warn_of_cuts(reader: str, lengths: Iterable[int], most: int, unit: str) -> None:
    if count := sum(length > most for length in lengths):
        warn(
            f"{reader} reads only a caption's first {most} {unit}, and cuts {count:,} here. A "
            "CLIP-like model reads captions of any length."
        )


def listener_named(name: str) -> type[Listener]:
    kind: type = LISTENERS[name]
    if not issubclass(kind, Listener):
        raise ConfigError(f"The listener {name} scores pairs, so it can only be a similar.by.")
    return kind


def read(gru: nn.GRU, words: Tensor, lengths: Tensor) -> tuple[rnn.PackedSequence, Tensor]:
    """The GRU's output at each word, and its last state."""
    packed = rnn.pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
    outputs, last = gru(packed)
    return outputs, last


def padded_tokens(rows: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Tokens, (rows, longest), and the mask that is False on padding."""
    lengths = [len(row) for row in rows]
    longest = max(lengths)
    tokens = torch.tensor([[*row, *[END] * (longest - len(row))] for row in rows], device=device)
    return tokens, (torch.arange(longest) < torch.tensor(lengths)[:, None]).to(device)
