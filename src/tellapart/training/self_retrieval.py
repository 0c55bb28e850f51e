"""CS-GD's Table 4: recall where each captioner judges its own captions, by their likelihood."""

from collections.abc import Mapping, Sequence

import numpy as np

from tellapart.core import progress
from tellapart.core.version import __version__
from tellapart.models import distributed
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.features.images import Features
from tellapart.models.judges import LikelihoodJudge
from tellapart.scoring.bootstrap import RESAMPLES, summarise
from tellapart.scoring.metrics import RECALL
from tellapart.scoring.metrics.base import PERCENT, Metric, for_mean
from tellapart.scoring.metrics.retrieval import RANKS, Retrieval
from tellapart.scoring.scores import Scores, signature_of

CAPTIONS_PER_ROUND = 128  # for each process


class _Recall(Metric):
    columns = {key: Retrieval.columns[key] for key in RECALL}  # noqa: RUF012


def own_ranks(model: TrainedModel, images: Features, captions: Mapping[str, str]) -> list[int]:
    """For each image, how many fit its caption at least as well as it does itself."""
    judge, texts = LikelihoodJudge("own", model, images), [captions[i] for i in images.keys]

    def rank(rows: Sequence[int]) -> list[int]:
        if not rows:
            return []
        scores = judge.scores([texts[row] for row in rows])
        return [int((own >= own[row]).sum()) for row, own in zip(rows, scores, strict=True)]

    ranks, size = list[int](), CAPTIONS_PER_ROUND * distributed.count()
    with progress.task("Ranking images by likelihood", len(texts)) as advance:
        while rows := range(len(texts))[len(ranks) : len(ranks) + size]:
            ranks += distributed.shard(rows, rank)
            advance(len(rows))
    return ranks


def score_ranks(ranks: Mapping[str, Sequence[Sequence[int]]], images: Features) -> Scores:
    """From each system's ranks, seed by seed. The first system is the baseline."""
    statistics = [
        np.stack([for_mean(PERCENT * np.less_equal.outer(one, RANKS)) for one in own])
        for own in ranks.values()
    ]
    ids = list(images.keys)
    systems = summarise({_Recall(): statistics}, RECALL, [*ranks], ids, resamples=RESAMPLES, seed=0)
    settings = {"tellapart": __version__, "images": len(ids), "judge": "own-likelihood"}
    return Scores(signature_of(settings | {"seeds": len(statistics[0])}), systems)
