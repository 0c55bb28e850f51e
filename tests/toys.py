"""Tiny models and data for the tests."""

import itertools
import random

import numpy as np
import torch

from tellapart.core.config.schema import ModelConfig
from tellapart.core.registry import CAPTIONERS
from tellapart.models.captioners.base import Sizes
from tellapart.models.features.images import ImageBatch
from tellapart.text.vocabulary import END, FIRST_WORD, Vocabulary
from tellapart.training.objectives.base import Batch
from tellapart.training.objectives.corpus import Corpus

KINDS = [*(kind for kind in CAPTIONERS.ours if kind != "pretrained"), "tied fc"]
POOLED, REGION = 6, 5


def captioner(kind="transformer", vocabulary=7, seed=0, dropout=0.0, width=16):
    config = ModelConfig(
        kind=kind.removeprefix("tied "),
        tied_words=kind.startswith("tied "),
        width=width,
        dropout=dropout,
        layers=2,
        encoder_layers=1,
        heads=2,
        feed_forward=2 * width,
        attention_width=8,
    )
    torch.manual_seed(seed)
    return CAPTIONERS[config.kind](config, Sizes(vocabulary, POOLED, REGION)).eval()


def images(count, seed=0):
    """Images of 1 to 4 regions, whose padding holds large noise."""
    generator = torch.Generator().manual_seed(seed)
    mask = torch.arange(4) < (torch.arange(count) % 4 + 1)[:, None]
    regions = torch.randn(count, 4, REGION, generator=generator)
    regions[~mask] *= 100
    return ImageBatch(torch.randn(count, POOLED, generator=generator), regions, mask)


def one_image(batch, row):
    """That image alone, without padding."""
    kept = np.s_[row : row + 1, : int(batch.region_mask[row].sum())]
    return ImageBatch(batch.pooled[row : row + 1], batch.regions[kept], batch.region_mask[kept])


def word_log_probs(model, image, tokens, as_generated=False):
    """Of one caption, for one image."""
    tokens = torch.tensor([[tokens]])
    mask = torch.ones_like(tokens, dtype=torch.bool)
    return model.log_probs(model.encode(image), tokens, mask, as_generated=as_generated)[0, 0]


def every_caption(vocabulary, max_words):
    """The token lists that generation can give."""
    for length in range(1, max_words + 1):
        for words in itertools.product(range(FIRST_WORD, vocabulary), repeat=length):
            yield [*words, END][:max_words]


def corpus(captions, max_words=8, min_count=1):
    sentences = [[caption.split() for caption in own] for own in captions]
    vocabulary = Vocabulary.from_sentences(itertools.chain(*sentences), min_count)
    return Corpus(sentences, vocabulary, max_words)


def random_captions(count, seed, most=4):
    chance = random.Random(seed)
    words, weights = list("abcdefghijkl"), [1 / rank for rank in range(1, 13)]
    return [
        [" ".join(chance.choices(words, weights, k=chance.randint(1, 9))) for _ in range(own)]
        for own in (chance.randint(1, most) for _ in range(count))
    ]


def batch(rows, seed=0):
    return Batch(np.array(rows), images(len(rows)), seed)
