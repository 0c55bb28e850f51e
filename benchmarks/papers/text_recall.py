"""Text R@1, a plug-in metric whose judge sees no picture: an image is the mean of its references.

Add to `score` or `sweep`: --plugin benchmarks.papers.text_recall, and ask for the metric text_r1.
"""

from benchmarks.quality.sentence_vectors import ENCODER, embed, mean_vectors
from tellapart.extend import Column, Metric, register


@register("text_r1")
class TextRecall(Metric):
    columns = {"text_r1": Column("Text R@1")}  # noqa: RUF012

    def values(self, candidates):
        references = [list(map(" ".join, own)) for own in candidates.references.scored]
        scores = embed(candidates.texts) @ mean_vectors(references).T
        return 100 * ((scores >= scores.diagonal()[:, None]).sum(1) == 1).numpy()

    def signature(self):
        return {"text-judge": ENCODER}
