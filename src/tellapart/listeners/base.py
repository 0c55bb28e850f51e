"""What similar sets, rewards and recall need from a listener."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from tellapart.text.vocabulary import END, Vocabulary
from tellapart.vision.features import Features, ImageBatch
from tellapart.vision.standardize import Standardize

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


class TrainableListener(nn.Module, ABC):
    """Embeddings of our own words, and a linear map of the image features."""

    def __init__(self, vocabulary: Vocabulary, features: int, word_width: int, width: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.standardize = Standardize(features)
        self.image_map = nn.Linear(features, width)
        self.embedding = nn.Embedding(len(vocabulary), word_width)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)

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
        encoded = [self.vocabulary.encode(sentence, MAX_WORDS) for sentence in sentences]
        tokens, mask = padded_tokens(encoded, self.embedding.weight.device)
        return self.embedding(tokens) * mask[..., None], torch.tensor(list(map(len, encoded)))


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
