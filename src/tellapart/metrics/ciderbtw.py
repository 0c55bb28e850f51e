"""CIDErBtw (DCR eq. 4): a caption's CIDEr against the references of similar images."""

import numpy as np

from tellapart.metrics.base import Metric
from tellapart.metrics.cider import mean_cider
from tellapart.metrics.corpus import Candidates, References
from tellapart.metrics.neighbours import Neighbours
from tellapart.ngrams import IdfTable
from tellapart.ngrams.ragged import Floats, gather, offsets_of, owners_of

IDF_SOURCES = ("similar", "cider")


class CiderBtw(Metric):
    """With ``idf_source`` "similar", an idf document is all the captions of one similar set, as
    when pycocoevalcap is handed them for references. With "cider", the table is CIDEr's.
    """

    keys = ("ciderbtw",)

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
