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

    def tokens(self, caption: int) -> list[int]:
        return self.vocabulary.encode(self.sentences[caption], self.max_words)


@dataclass(frozen=True)
class Batch:
    rows: Ints  # the images' positions in the corpus
    images: ImageBatch
    random: np.random.Generator


class Objective(Protocol):
    def __call__(self, model: Captioner, batch: Batch) -> Tensor:
        """The loss, scaled to one token."""
