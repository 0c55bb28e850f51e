"""VSE++: the cosine of an image and a caption in one learned space."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tellapart.config.schema import ListenerConfig
from tellapart.listeners.base import ROWS_PER_PASS, TrainableListener
from tellapart.text.tokenizer import tokenize_all
from tellapart.text.vocabulary import Vocabulary
from tellapart.vision.features import Features, ImageBatch


class Vsepp(TrainableListener):
    clear_margin = 0.02

    def __init__(self, config: ListenerConfig, vocabulary: Vocabulary, features: int) -> None:
        super().__init__(vocabulary, features, config.word_width, config.width, both_ways=False)

    @staticmethod
    def features_of(images: ImageBatch) -> Tensor:
        return images.pooled

    def forward(self, images: ImageBatch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """DCR eq. 2."""
        return self.image_vectors(images) @ self.sentence_vectors(sentences).T

    def image_vectors(self, images: ImageBatch) -> Tensor:
        return functional.normalize(self.image_map(self.standardize(images.pooled)), dim=-1)

    def sentence_vectors(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        return functional.normalize(self.read(sentences)[1][0], dim=-1)

    @torch.no_grad()
    def embed_images(self, features: Features) -> Tensor:
        return torch.cat([self.image_vectors(batch) for batch in features.batches(ROWS_PER_PASS)])

    @torch.no_grad()
    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        starts = range(0, len(captions), ROWS_PER_PASS)
        chunks = (tokenize_all(captions[first : first + ROWS_PER_PASS]) for first in starts)
        return torch.cat([self.sentence_vectors(chunk) for chunk in chunks])
