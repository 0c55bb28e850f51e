"""The papers' listeners, VSE++ (Faghri et al. 2018) and SCAN (Lee et al. 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

from tellapart.core.config.schema import ListenerConfig
from tellapart.models.features.images import ImageBatch
from tellapart.models.listeners.base import Listener, TrainableListener, read
from tellapart.text.vocabulary import Vocabulary

INVERSE_TEMPERATURE = 9.0
LEAK = 0.1


class Vsepp(Listener):
    def __init__(self, config: ListenerConfig, vocabulary: Vocabulary, features: int) -> None:
        super().__init__(config, vocabulary, features)
        has_gru = config.reader == "gru"
        self.gru = nn.GRU(config.word_width, config.width, batch_first=True) if has_gru else None

    @staticmethod
    def word_width(config: ListenerConfig) -> int:
        return config.word_width if config.reader == "gru" else config.width

    def read_words(self, words: Tensor, lengths: Tensor) -> Tensor:
        return words.sum(1) if self.gru is None else read(self.gru, words, lengths)[1][0]


class Scan(TrainableListener):
    """Text to image: each word attends over the regions."""

    def __init__(self, config: ListenerConfig, vocabulary: Vocabulary, features: int) -> None:
        super().__init__(config, vocabulary, features)
        self.gru = nn.GRU(config.word_width, config.width, batch_first=True, bidirectional=True)

    @staticmethod
    def features_of(images: ImageBatch) -> Tensor:
        return images.regions[images.region_mask]

    def forward(self, images: ImageBatch, sentences: Sequence[Sequence[str]]) -> Tensor:
        regions = functional.normalize(self.image_map(self.standardize(images.regions)), dim=-1)
        outputs, _ = read(self.gru, *self.word_vectors(sentences))
        both_ways, lengths = rnn.pad_packed_sequence(outputs, batch_first=True)
        # Padding stays a zero vector through the sum and the normalisation.
        words = functional.normalize(both_ways.unflatten(-1, (2, -1)).sum(-2), dim=-1)
        return attended_cosines(regions, images.region_mask, words).sum(-1) / lengths.to(words)


def attended_cosines(regions: Tensor, region_mask: Tensor, words: Tensor) -> Tensor:
    """Each word's cosine with the regions it attends to, (images, sentences, words).

    ``regions`` (images, regions, width) and ``words`` (sentences, words, width) are unit vectors.
    """
    cosines = torch.einsum("ird,swd->iswr", regions, words)
    relevance = functional.normalize(functional.leaky_relu(cosines, LEAK), dim=2)
    relevance = relevance.masked_fill(~region_mask[:, None, None], -torch.inf)
    attention = (INVERSE_TEMPERATURE * relevance).softmax(-1)
    # The attended vectors are never formed: their norms follow from the regions' Gram matrix.
    gram = regions @ regions.transpose(1, 2)
    squared_norms = (torch.einsum("iswr,irq->iswq", attention, gram) * attention).sum(-1)
    return (attention * cosines).sum(-1) / squared_norms.clamp(min=1e-12).sqrt()
