"""CIDEr-D (Vedantam et al. 2015), which the papers call CIDEr; DCR's CIDErBtw, and a pick by it."""

from typing import ClassVar, Self

import numpy as np

from tellapart.ngrams import IdfTable
from tellapart.ngrams.cider import Vectors, cider_d
from tellapart.ngrams.ragged import Floats, Ints, gather, offsets_of, owners_of
from tellapart.scoring.corpus import Candidates, Neighbours, References
from tellapart.scoring.metrics.base import (
    PERCENT,
    Column,
    Context,
    Metric,
    UndefinedMetric,
    for_mean,
)

IDF_SOURCES = ("similar", "cider")
_ROUNDING = 1e-9  # equal references in another order must still tie


class Cider(Metric):
    columns: ClassVar = {
        "cider": Column(
            "CIDEr", meaning="wording shared with the references; rare words count most"
        )
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls(context.references)

    def __init__(self, references: References) -> None:
        self._references = references

    def statistics(self, candidates: Candidates) -> Floats:
        references = self._references
        images, rows = references.own_pairs
        scores = pair_scores("CIDEr", candidates, references.idf, images, rows)
        return for_mean(_means(images, scores))

    def signature(self) -> dict[str, object]:
        given = self._references.given_idf
        return {"cider": "CIDEr-D", "idf": f"table-{given.digest}" if given else "references"}


def pair_scores(
    name: str, candidates: Candidates, idf: IdfTable, images: Ints, rows: Ints
) -> Floats:
    """g x 100 of each image's caption and the reference that ``rows`` pairs it with."""
    frequencies = idf.frequencies
    is_own_table = idf is not candidates.references.given_idf
    if idf.documents == 1 or (is_own_table and np.all(frequencies % idf.documents == 0)):
        cause = "there is only one image" if idf.documents == 1 else "all have the same references"
        raise UndefinedMetric(
            f"{name} is undefined: it weighs each n-gram by its rarity among the images, and "
            f"{cause}, so any caption would get 0. Score more images together, or give the idf "
            "table of a larger set (write it with --save-idf, use it with --idf)."
        )
    corpus = candidates.references
    references = corpus.vectors if idf is corpus.idf else Vectors.of(corpus.counts, idf)
    return PERCENT * cider_d(Vectors.of(candidates.counts, idf), references, images, rows)


def _means(groups: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


class CiderBtw(Metric):
    """DCR eq. 4: a caption's CIDEr against the references of similar images.

    With ``idf_source`` "similar", an idf document is all the captions of one similar set, as
    when pycocoevalcap is handed them for references. With "cider", the table is CIDEr's.
    """

    columns: ClassVar = {
        "ciderbtw": Column(
            "CIDErBtw",
            -1,
            ("references", "similar"),
            "wording shared with the look-alikes' references",
        )
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls(context.references, context.needed_neighbours("CIDErBtw"), context.btw_idf)

    def __init__(self, references: References, neighbours: Neighbours, idf_source: str) -> None:
        self._neighbours, self._idf_source = neighbours, idf_source
        self._rows, sizes = gather(references.offsets, neighbours.images)
        documents = offsets_of(sizes)[neighbours.offsets]
        self._images = owners_of(np.diff(documents))
        self._idf = (
            IdfTable.from_counts(references.index, references.counts, documents, self._rows)
            if idf_source == "similar"
            else references.idf
        )

    def statistics(self, candidates: Candidates) -> Floats:
        scores = pair_scores("CIDErBtw", candidates, self._idf, self._images, self._rows)
        return for_mean(_means(self._images, scores))

    def signature(self) -> dict[str, object]:
        return self._neighbours.signature() | {"btw-idf": self._idf_source}


class CiderPick(Cider):
    """Whether a caption's CIDEr is higher for its own image than for each similar image."""

    columns: ClassVar = {
        "cider_pick": Column(
            "CIDEr-pick",
            1,
            ("references", "similar"),
            "% of captions closer to their own image's references than to any look-alike's",
        )
    }

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls(context.references, context.needed_neighbours("CIDEr-pick"))

    def __init__(self, references: References, neighbours: Neighbours) -> None:
        super().__init__(references)
        self._neighbours = neighbours

    def statistics(self, candidates: Candidates) -> Floats:
        return for_mean(PERCENT * (self.margins(candidates) > _ROUNDING))

    def margins(self, candidates: Candidates) -> Floats:
        """Each caption's CIDEr for its own image, less that for the similar image it fits best."""
        references, neighbours = self._references, self._neighbours
        own = np.arange(len(references))
        captions = np.concatenate([own, owners_of(np.diff(neighbours.offsets))])
        rows, sizes = gather(references.offsets, np.concatenate([own, neighbours.images]))
        groups = owners_of(sizes)
        scores = pair_scores("CIDEr-pick", candidates, references.idf, captions[groups], rows)
        ours, theirs = np.split(_means(groups, scores), [len(own)])
        return np.asarray(ours - np.maximum.reduceat(theirs, neighbours.offsets[:-1]))

    def signature(self) -> dict[str, object]:
        return super().signature() | self._neighbours.signature()
