"""The training data as objectives see it, and what an objective is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Protocol

import numpy as np
from torch import Tensor

from tellapart.captioners.base import Captioner
from tellapart.ngrams import CiderD, IdfTable, Sentence
from tellapart.ngrams.ragged import Ints, offsets_of, sizes_of
from tellapart.text.codec import Codec, SubwordCodec, WordCodec
from tellapart.text.vocabulary import Vocabulary
from tellapart.vision.features import ImageBatch

END_WORD = "<end of caption>"  # no tokenizer gives a word with spaces


@dataclass(frozen=True)
class Corpus:
    """The training captions. Captions are numbered through all images in order."""

    captions: Sequence[Sequence[Sentence]]  # by image
    vocabulary: Vocabulary
    max_words: int

    @cached_property
    def sentences(self) -> list[Sentence]:
        return list(chain.from_iterable(self.captions))

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(sizes_of(self.captions))

    @cached_property
    def mean_tokens(self) -> float:
        return float(np.minimum(sizes_of(self.sentences) + 1, self.max_words).mean())

    @cached_property
    def cider(self) -> CiderD:
        """CIDEr-D with the split's idf, on the real words, the end of a caption counting as one."""
        closed = [[[*sentence, END_WORD] for sentence in own] for own in self.captions]
        return CiderD(list(chain.from_iterable(closed)), IdfTable.from_documents(closed))

    def captions_of(self, image: int) -> range:
        return range(self.offsets[image], self.offsets[image + 1])

    @property
    def codec(self) -> Codec:
        return WordCodec(self.vocabulary)

    def tokens(self, caption: int) -> list[int]:
        return self.vocabulary.encode(self.sentences[caption], self.max_words)

    def words_of_tokens(self, caption: int) -> list[int]:
        """For each token, its word's number in the vocabulary."""
        return self.tokens(caption)


@dataclass(frozen=True)
class SubwordCorpus(Corpus):
    """For a pretrained model, which learns the captions as written. ``max_words`` counts tokens."""

    texts: Sequence[str]
    subwords: SubwordCodec

    @cached_property
    def mean_tokens(self) -> float:
        return float(np.mean([len(self.tokens(caption)) for caption in range(len(self.texts))]))

    @property
    def codec(self) -> Codec:
        return self.subwords

    def tokens(self, caption: int) -> list[int]:
        return self.subwords.encode(self.texts[caption], self.max_words)

    def words_of_tokens(self, caption: int) -> list[int]:
        tokens = self.tokens(caption)
        words = self.subwords.words(tokens)
        numbers = self.vocabulary.encode(words, len(words) + 1)
        return [numbers[place] for place in self.subwords.places(tokens)]


@dataclass(frozen=True)
class Batch:
    """This process's share of a step's images."""

    rows: Ints  # the images' positions in the corpus
    images: ImageBatch
    seed: int

    @cached_property
    def randoms(self) -> list[np.random.Generator]:
        """One for each image, so that its draws do not depend on which process has it."""
        return [np.random.default_rng([self.seed, row]) for row in self.rows]


class Objective(Protocol):
    def __call__(self, model: Captioner, batch: Batch) -> Tensor:
        """This share's part of the step's loss, which is scaled to one token."""
