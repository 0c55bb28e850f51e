"""The share of captions that repeat themselves, as in "a cat on a bed with a cat"."""

from itertools import pairwise

from tellapart.metrics.base import PERCENT, Metric, for_mean
from tellapart.metrics.corpus import Candidates
from tellapart.ngrams import Sentence
from tellapart.ngrams.ragged import Floats
from tellapart.text.function_words import FUNCTION_WORDS


class Repetition(Metric):
    keys = ("repetition",)

    def statistics(self, candidates: Candidates) -> Floats:
        return for_mean([PERCENT * repeats(sentence) for sentence in candidates.sentences])


def repeats(sentence: Sentence) -> bool:
    """Whether a word follows itself, or a pair of words with a content word in it comes twice."""
    seen = set()
    for pair in pairwise(sentence):
        if pair[0] == pair[1] or (pair in seen and not FUNCTION_WORDS.issuperset(pair)):
            return True
        seen.add(pair)
    return False
