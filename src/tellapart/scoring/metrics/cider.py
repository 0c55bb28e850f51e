"""CIDEr-D (Vedantam et al. 2015), which the papers call CIDEr, and DCR's CIDErBtw."""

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


class Cider(Metric):
    columns: ClassVar = {"cider": Column("CIDEr", meaning="agreement with the references")}

    @classmethod
    def for_scoring(cls, context: Context) -> Self:
        return cls(context.references)

    def __init__(self, references: References) -> None:
        self._references = references

    def statistics(self, candidates: Candidates) -> Floats:
        references = self._references
        return mean_cider("CIDEr", candidates, references.idf, *references.own_pairs)

    def signature(self) -> dict[str, object]:
        given = self._references.given_idf
        return {"idf": f"table-{given.digest}" if given else "references"}


def mean_cider(
    name: str, candidates: Candidates, idf: IdfTable, images: Ints, rows: Ints
) -> Floats:
    """Statistics for each image's mean g over the references ``rows`` that are paired with it."""
    frequencies = idf.frequencies
    is_own_table = idf is not candidates.references.given_idf
    if idf.documents == 1 or (is_own_table and np.all(frequencies % idf.documents == 0)):
        cause = "there is only one image" if idf.documents == 1 else "all have the same references"
        raise UndefinedMetric(
            f"{name} is undefined: it weighs each n-gram by its rarity among the images, and "
            f"{cause}, so any caption would get 0. Score more images together, or give the idf "
            "table of a larger set (write it with --save-idf, use it with --idf)."
        )
    references = Vectors.of(candidates.references.counts, idf)
    scores = cider_d(Vectors.of(candidates.counts, idf), references, images, rows)
    return for_mean(PERCENT * np.bincount(images, scores) / np.bincount(images))


class CiderBtw(Metric):
    """DCR eq. 4: a caption's CIDEr against the references of similar images.

    With ``idf_source`` "similar", an idf document is all the captions of one similar set, as
    when pycocoevalcap is handed them for references. With "cider", the table is CIDEr's.
    """

    columns: ClassVar = {
        "ciderbtw": Column(
            "CIDErBtw", -1, ("references", "similar"), "overlap with look-alikes' references"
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
        return mean_cider("CIDErBtw", candidates, self._idf, self._images, self._rows)

    def signature(self) -> dict[str, object]:
        return self._neighbours.signature() | {"btw-idf": self._idf_source}
