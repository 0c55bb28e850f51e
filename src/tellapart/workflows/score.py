"""`tellapart score`."""

from collections.abc import Iterable, Mapping
from typing import Any

from tellapart.data import Dataset, as_references
from tellapart.errors import needing_models
from tellapart.ngrams import IdfTable
from tellapart.scoring.corpus import Judge
from tellapart.scoring.inputs import CaptionSource, Similar
from tellapart.scoring.scorer import ScoreOptions, idf_of, score_systems
from tellapart.scoring.scores import Scores
from tellapart.scoring.tokenizing import Tokenize, Tokenizer
from tellapart.storage import StrPath
from tellapart.workflows import called_with


def score(
    references: Dataset | CaptionSource,
    candidates: CaptionSource,
    *,
    similar: Similar = None,
    k: int | None = None,
    metrics: str | Iterable[str] | None = None,
    split: str | None = None,
    subset: bool = False,
    idf: IdfTable | StrPath | None = None,
    btw_idf: str | None = None,
    tokenizer: str | Tokenize | None = None,
    judge: str | Judge | None = None,
    images: StrPath | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    per_image: bool = False,
    device: str = "auto",
) -> Scores:
    """Score one system, or several side by side. Scores are x 100, as papers print them.

    Args:
        references: A path, ``{id: [captions]}``, or a list of each image's captions.
        candidates: One system (a path, ``{id: caption}``, a list of captions or of COCO
            results), or several (a list of paths, or ``{name: system}``).
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        k: How many similar images count: by default 5, or all of those given.
        metrics: Names such as ``"bleu,cider"`` or ``["default", "meteor"]``.
        split: Use only this split of the references.
        subset: Score the images that all systems have, where otherwise a gap is an error.
        idf: A table from ``idf_table``, or its file. A score then does not depend on the batch.
        btw_idf: CIDErBtw's idf: from the ``"similar"`` sets (the default without ``idf``), or
            the same as ``"cider"``'s.
        tokenizer: ``"ptb"``, ``"ptb-java"``, ``"whitespace"``, ``"characters"``, or a function.
        judge: An image-text model's name, or an object that scores captions against all images
            of the references. It adds recall and look-alike accuracy to the default metrics.
        images: The folder of the images, for the judge.
        bootstrap: How many resamples: by default 1,000 for several systems, and none for one.
        seed: For the bootstrap.
        per_image: Keep each image's scores, in ``systems[i].per_image``.
        device: Where the judge runs.
    """
    return score_systems(references, candidates, score_options(locals()))


def idf_table(
    references: Dataset | CaptionSource,
    *,
    split: str | None = None,
    tokenizer: str | Tokenize | None = None,
) -> IdfTable:
    """The idf of these references, to ``save`` or to give to ``score`` for a few images."""
    return idf_of(as_references(references, split), Tokenizer.of(tokenizer))


def score_options(arguments: Mapping[str, Any]) -> ScoreOptions:
    def judge_of(name: str, dataset: Dataset) -> Judge:
        with needing_models():
            from tellapart.judges import open_judge

        return open_judge(name, dataset, arguments["device"])

    return called_with(ScoreOptions, arguments, open_judge=judge_of)
