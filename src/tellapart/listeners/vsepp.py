"""VSE++: the cosine of an image and a caption in one learned space."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.config.schema import ListenerConfig
from tellapart.listeners.base import ROWS_PER_PASS, TrainableListener, read
from tellapart.text.tokenizer import tokenize_all
from tellapart.text.vocabulary import Vocabulary
from tellapart.vision.features import Features, ImageBatch


class Vsepp(TrainableListener):
    clear_margin = 0.02

    def __init__(self, config: ListenerConfig, vocabulary: Vocabulary, features: int) -> None:
        has_gru = config.reader == "gru"
        word_width = config.word_width if has_gru else config.width
        super().__init__(vocabulary, features, word_width, config.width)
        self.gru = nn.GRU(word_width, config.width, batch_first=True) if has_gru else None

    @staticmethod
    def features_of(images: ImageBatch) -> Tensor:
        return images.pooled

    def forward(self, images: ImageBatch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """DCR eq. 2."""
        return self.image_vectors(images) @ self.sentence_vectors(sentences).T

    def image_vectors(self, images: ImageBatch) -> Tensor:
        return functional.normalize(self.image_map(self.standardize(images.pooled)), dim=-1)

    def sentence_vectors(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        words, lengths = self.word_vectors(sentences)
        vectors = words.sum(1) if self.gru is None else read(self.gru, words, lengths)[1][0]
        return functional.normalize(vectors, dim=-1)

    @torch.no_grad()
    def embed_images(self, features: Features) -> Tensor:
        return torch.cat([self.image_vectors(batch) for batch in features.batches(ROWS_PER_PASS)])

    @torch.no_grad()
    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        starts = range(0, len(captions), ROWS_PER_PASS)
        chunks = (tokenize_all(captions[first : first + ROWS_PER_PASS]) for first in starts)
        return torch.cat([self.sentence_vectors(chunk) for chunk in chunks])
