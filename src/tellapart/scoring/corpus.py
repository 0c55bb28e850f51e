"""What metrics read: references, candidates, similar sets and a judge's scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from tellapart.core.errors import ModelError
from tellapart.similar import SimilarSets, nearest
from tellapart.text.ngrams import IdfTable, Sentence
from tellapart.text.ngrams.cider import Vectors
from tellapart.text.ngrams.index import NgramCounts, NgramIndex
from tellapart.text.ngrams.matching import Matches, shared_ngrams
from tellapart.text.ngrams.ragged import (
    Floats,
    Ints,
    flattened,
    gather,
    offsets_of,
    owners_of,
    sizes_of,
)

_BATCH_SCORES = 1 << 22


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
        return index.extended(flattened(self._images))

    @cached_property
    def idf(self) -> IdfTable:
        """The given table, or else that of the scored images' references."""
        documents = self.offsets[: len(self) + 1]
        return self.given_idf or IdfTable.from_counts(self.index, self.counts, documents)

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors.of(self.counts, self.idf)

    @cached_property
    def own_pairs(self) -> tuple[Ints, Ints]:
        """Each scored image with each of its references, as (image, row in ``counts``)."""
        images = owners_of(np.diff(self.offsets[: len(self) + 1]))
        return images, np.arange(len(images))

    def joined(self) -> list[list[str]]:
        return [list(map(" ".join, captions)) for captions in self.scored]


class Pairs(NamedTuple):
    """Images' captions, each with a row of the references, and the n-grams that the two share."""

    images: Ints
    rows: Ints
    matches: list[Matches]


class Candidates:
    """One system's caption for each scored image, as written and as words."""

    def __init__(
        self, texts: Sequence[str], sentences: Sequence[Sentence], references: References
    ) -> None:
        self.texts = texts
        self.sentences = sentences
        self.references = references
        self._between: dict[Neighbours, Pairs] = {}

    def __len__(self) -> int:
        return len(self.sentences)

    @cached_property
    def counts(self) -> NgramCounts:
        return self.references.index.count(self.sentences)

    @cached_property
    def own_pairs(self) -> Pairs:
        """With each image's own references. The n-grams are matched once for all metrics."""
        return self._matched(*self.references.own_pairs)

    def pairs_between(self, neighbours: "Neighbours") -> Pairs:
        """With the references of each image's similar images."""
        if neighbours not in self._between:
            rows, documents = neighbours.references_in(self.references)
            self._between[neighbours] = self._matched(owners_of(np.diff(documents)), rows)
        return self._between[neighbours]

    @cached_property
    def clipped_counts(self) -> Ints:
        """Each entry's count, but at most its count in any one of the image's references."""
        most = np.zeros_like(self.counts.counts)
        for shared in self.own_pairs.matches:
            in_reference = self.references.counts.counts[shared.reference_entry]
            np.maximum.at(most, shared.candidate_entry, in_reference)
        return np.minimum(self.counts.counts, most)

    def _matched(self, images: Ints, rows: Ints) -> Pairs:
        # Most of the references' n-grams are in no candidate, and need not be read for each pair.
        is_said = np.zeros(self.counts.id_limit, np.bool_)
        is_said[self.counts.ngrams] = True
        said = np.flatnonzero(is_said.take(self.references.counts.ngrams))
        found = shared_ngrams(self.counts, self.references.counts.only(said), images, rows)
        matches = [  # in half the memory, since every system keeps its own
            Matches(*(part.astype(np.int32) for part in (pairs, pair, own, said.take(other))))
            for pairs, pair, own, other in found
        ]
        return Pairs(images, rows, matches)

    def joined(self) -> list[str]:
        return list(map(" ".join, self.sentences))


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Scored image i is similar to the images ``images[offsets[i]:offsets[i + 1]]``."""

    sets: SimilarSets
    offsets: Ints
    images: Ints

    @classmethod
    def of(cls, sets: SimilarSets, ids: Sequence[str]) -> "Neighbours":
        """``ids`` are the images that have sets, in order, and then the others that these hold."""
        position = {image: place for place, image in enumerate(ids)}
        lists = [sets.neighbours[image] for image in ids[: len(sets.neighbours)]]
        images = np.array([position[other] for other in chain.from_iterable(lists)])
        return cls(sets, offsets_of(sizes_of(lists)), images)

    def references_in(self, references: References) -> tuple[Ints, Ints]:
        """The rows of all sets' captions, one set after another, and where each set starts."""
        rows, sizes = gather(references.offsets, self.images)
        return rows, offsets_of(sizes)[self.offsets]

    def signature(self) -> dict[str, object]:
        return {"similar": self.sets.method, "k": self.sets.k, "sets": self.sets.digest}


class Judge(Protocol):
    """An image-text model."""

    @property
    def name(self) -> str: ...

    @property
    def is_clip(self) -> bool: ...

    def scores(self, captions: Sequence[str]) -> ArrayLike:
        """The cosine of each caption with each of the judge's images."""
        ...


@runtime_checkable
class ComparesImages(Protocol):
    """A judge that can also say which images are alike."""

    def image_vectors(self) -> ArrayLike:
        """A unit vector for each of the judge's images."""
        ...


@dataclass(frozen=True)
class Judging:
    """A judge of ``images`` images, of which ``columns`` are ours: the scored ones first."""

    judge: Judge
    images: int
    columns: Ints

    def look_alikes(self, ids: Sequence[str], k: int) -> SimilarSets | None:
        """The scored images' nearest others, as the judge sees them."""
        if not isinstance(self.judge, ComparesImages):
            return None
        vectors = np.asarray(self.judge.image_vectors())[self.columns[: len(ids)]]
        return nearest(ids, lambda rows: vectors[rows] @ vectors.T, k, "judge")

    def batches(self, captions: Sequence[str]) -> Iterator[tuple[Ints, Floats]]:
        """A few captions' positions at a time, with their scores for our images."""
        step = max(1, _BATCH_SCORES // self.images)
        for start in range(0, len(captions), step):
            batch = list(captions[start : start + step])
            scores = np.asarray(self.judge.scores(batch), np.float64)
            if scores.shape != (len(batch), self.images):
                raise ModelError(
                    f"The judge {self.judge.name} gave scores of shape {scores.shape} for "
                    f"{len(batch)} captions and {self.images} images. It must score each caption "
                    "against every image of the references, in their order."
                )
            if not np.isfinite(scores).all():
                raise ModelError(f"The judge {self.judge.name} gave scores that are not numbers.")
            yield np.arange(start, start + len(batch)), scores[:, self.columns]
