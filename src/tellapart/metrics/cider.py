"""CIDEr-D (Vedantam et al. 2015), which the papers and pycocoevalcap call CIDEr."""

import numpy as np

from tellapart.metrics.base import PERCENT, Metric, UndefinedMetric, for_mean
from tellapart.metrics.corpus import Candidates, References
from tellapart.ngrams import IdfTable
from tellapart.ngrams.cider import Vectors, cider_d
from tellapart.ngrams.ragged import Floats, Ints


class Cider(Metric):
    keys = ("cider",)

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
