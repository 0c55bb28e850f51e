"""METEOR and SPICE as metrics. Both are the official jars."""

from tellapart.metrics.base import PERCENT, Metric, for_mean
from tellapart.metrics.corpus import Candidates
from tellapart.metrics.meteor import meteor_from_statistics, meteor_statistics
from tellapart.metrics.spice import spice_scores
from tellapart.ngrams.ragged import Floats


class Meteor(Metric):
    keys = ("meteor",)

    def statistics(self, candidates: Candidates) -> Floats:
        return meteor_statistics(candidates.joined(), candidates.references.joined())

    def aggregate(self, summed: Floats) -> Floats:
        return PERCENT * meteor_from_statistics(summed)[..., None]

    def signature(self) -> dict[str, object]:
        return {"meteor": "1.5"}


class Spice(Metric):
    keys = ("spice",)

    def statistics(self, candidates: Candidates) -> Floats:
        return for_mean(PERCENT * spice_scores(candidates.joined(), candidates.references.joined()))

    def signature(self) -> dict[str, object]:
        return {"spice": "1.0"}
