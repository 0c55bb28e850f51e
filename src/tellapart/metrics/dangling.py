"""The share of captions that break off, as in "a man sitting with a"."""

from tellapart.metrics.base import PERCENT, Metric, for_mean
from tellapart.metrics.corpus import Candidates
from tellapart.ngrams import Sentence
from tellapart.ngrams.ragged import Floats
from tellapart.text.function_words import PARTICLES, TAKE_A_PARTICLE, UNFINISHED


class Dangling(Metric):
    keys = ("dangling",)

    def statistics(self, candidates: Candidates) -> Floats:
        return for_mean([PERCENT * dangles(sentence) for sentence in candidates.sentences])


def dangles(sentence: Sentence) -> bool:
    last = sentence[-1] if sentence else ""
    return last in UNFINISHED or (last in PARTICLES and TAKE_A_PARTICLE.isdisjoint(sentence))
