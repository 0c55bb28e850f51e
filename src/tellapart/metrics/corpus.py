"""Tokenized references and candidates. Their n-grams are counted once, for all metrics."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from tellapart.ngrams import IdfTable, Sentence
from tellapart.ngrams.index import NgramCounts, NgramIndex
from tellapart.ngrams.ragged import Ints, offsets_of, owners_of, sizes_of


class References:
    """The captions of the scored images, and of ``others`` that are only similar to those."""

    def __init__(
        self,
        scored: Sequence[Sequence[Sentence]],
        others: Sequence[Sequence[Sentence]] = (),
        idf: IdfTable | None = None,
    ) -> None:
        self.scored = scored
        self.given_idf = idf
        self._images = [*scored, *others]
        self.offsets = offsets_of(sizes_of(self._images))  # of each image's rows in ``counts``

    def __len__(self) -> int:
        return len(self.scored)

    @property
    def index(self) -> NgramIndex:
        return self._counted[0]

    @property
    def counts(self) -> NgramCounts:
        return self._counted[1]

    @cached_property
    def _counted(self) -> tuple[NgramIndex, NgramCounts]:
        index = self.given_idf.index if self.given_idf else NgramIndex()
        return index.extended(list(chain.from_iterable(self._images)))

    @cached_property
    def idf(self) -> IdfTable:
        """The given table, or else that of the scored images' references."""
        documents = self.offsets[: len(self) + 1]
        return self.given_idf or IdfTable.from_counts(self.index, self.counts, documents)

    @cached_property
    def own_pairs(self) -> tuple[Ints, Ints]:
        """Each scored image with each of its references, as (image, row in ``counts``)."""
        images = owners_of(np.diff(self.offsets[: len(self) + 1]))
        return images, np.arange(len(images))

    def joined(self) -> list[list[str]]:
        return [list(map(" ".join, captions)) for captions in self.scored]


class Candidates:
    """One system's caption for each scored image, as written and as words."""

    def __init__(
        self, texts: Sequence[str], sentences: Sequence[Sentence], references: References
    ) -> None:
        self.texts = texts
        self.sentences = sentences
        self.references = references

    def __len__(self) -> int:
        return len(self.sentences)

    @cached_property
    def counts(self) -> NgramCounts:
        return self.references.index.count(self.sentences)

    def joined(self) -> list[str]:
        return list(map(" ".join, self.sentences))
