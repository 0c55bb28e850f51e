"""CIDEr-D (Vedantam et al. 2015), which the papers call CIDEr; DCR's CIDErBtw, and a pick by it."""

from functools import partial
from typing import ClassVar, Self

import numpy as np

from tellapart.scoring.corpus import Candidates, Neighbours, Pairs, References
from tellapart.scoring.metrics.base import (
    PERCENT,
    Column,
    Context,
    Metric,
    UndefinedMetric,
    for_mean,
)
from tellapart.text.ngrams import IdfTable
from tellapart.text.ngrams.cider import Vectors, cider_d
from tellapart.text.ngrams.ragged import Floats, Ints, owners_of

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
        return for_mean(
            _mean_scores("CIDEr", candidates, self._references.idf, candidates.own_pairs)
        )

    def signature(self) -> dict[str, object]:
        given = self._references.given_idf
        return {"cider": "CIDEr-D", "idf": f"table-{given.digest}" if given else "references"}


def _mean_scores(
    name: str, candidates: Candidates, idf: IdfTable, pairs: Pairs, groups: Ints | None = None
) -> Floats:
    """The mean of g x 100 in each group of pairs; by default, in each caption's pairs."""
    frequencies = idf.frequencies
    is_own_table = idf is not candidates.references.given_idf
    if idf.documents == 1 or (
        is_own_table and np.all((frequencies == 0) | (frequencies == idf.documents))
    ):
        cause = "there is only one image" if idf.documents == 1 else "all have the same references"
        raise UndefinedMetric(
            f"{name} is undefined: it weighs each n-gram by its rarity among the images, and "
            f"{cause}, so any caption would get 0. Score more images together, or give the idf "
            "table of a larger set (write it with --save-idf, use it with --idf)."
        )
    corpus = candidates.references
    references = corpus.vectors if idf is corpus.idf else Vectors.of(corpus.counts, idf)
    scores = PERCENT * cider_d(Vectors.of(candidates.counts, idf), references, *pairs)
    groups = pairs.images if groups is None else groups
    return np.asarray(np.bincount(groups, scores) / np.bincount(groups))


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
        rows, documents = neighbours.references_in(references)
        self._idf = (
            IdfTable.from_counts(references.index, references.counts, documents, rows)
            if idf_source == "similar"
            else references.idf
        )

    def statistics(self, candidates: Candidates) -> Floats:
        pairs = candidates.pairs_between(self._neighbours)
        return for_mean(_mean_scores("CIDErBtw", candidates, self._idf, pairs))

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
        references, neighbours = self._references, self._neighbours
        scores = partial(_mean_scores, "CIDEr-pick", candidates, references.idf)
        by_image = owners_of(np.diff(references.offsets)[neighbours.images])
        ours = scores(candidates.own_pairs)
        theirs = scores(candidates.pairs_between(neighbours), by_image)
        margins = ours - np.maximum.reduceat(theirs, neighbours.offsets[:-1])
        return for_mean(PERCENT * (margins > _ROUNDING))

    def signature(self) -> dict[str, object]:
        return super().signature() | self._neighbours.signature()
