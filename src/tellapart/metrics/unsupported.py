"""The share of content words that none of the image's references has."""

import numpy as np

from tellapart.metrics.base import PERCENT, Metric
from tellapart.metrics.corpus import Candidates
from tellapart.ngrams.ragged import Floats
from tellapart.text.function_words import FUNCTION_WORDS


class Unsupported(Metric):
    keys = ("unsupported",)

    def statistics(self, candidates: Candidates) -> Floats:
        rows = []
        for words, references in zip(
            candidates.sentences, candidates.references.scored, strict=True
        ):
            content = [word for word in words if word not in FUNCTION_WORDS]
            unsupported = set(content).difference(*references)
            rows.append((PERCENT * sum(map(unsupported.__contains__, content)), len(content)))
        return np.array(rows, np.float64)
