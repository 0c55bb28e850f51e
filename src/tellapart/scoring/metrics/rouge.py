"""ROUGE-L (Lin 2004) as pycocoevalcap has it: the best precision with the best recall."""

from collections.abc import Sequence
from typing import ClassVar

from numpy.typing import ArrayLike

from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Metric, minor
from tellapart.text.ngrams import Sentence

BETA = 1.2
_EMPTY = ("",)  # to pycocoevalcap, an empty caption is one empty word


class RougeL(Metric):
    columns: ClassVar = {
        "rouge_l": minor("ROUGE-L", "words shared with a reference, in the same order")
    }

    def values(self, candidates: Candidates) -> ArrayLike:
        scores = map(rouge_l, candidates.sentences, candidates.references.scored)
        return [PERCENT * score for score in scores]


def rouge_l(candidate: Sentence, references: Sequence[Sentence]) -> float:
    """The F-measure of longest common subsequences, which are found bit-parallel (Hyyrö 2004)."""
    candidate = candidate or _EMPTY
    places_of: dict[str, int] = {}
    for place, word in enumerate(candidate):
        places_of[word] = places_of.get(word, 0) | 1 << place
    every_place = (1 << len(candidate)) - 1

    longest, recall = 0, 0.0
    for reference in references:
        reference = reference or _EMPTY
        unused = every_place
        for places in filter(None, map(places_of.get, reference)):
            matched = unused & places
            unused = (unused + matched) | (unused - matched)
        common = (~unused & every_place).bit_count()
        if common > longest:
            longest = common
        if common > recall * len(reference):
            recall = common / len(reference)
    precision = longest / len(candidate)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision) if longest else 0.0
