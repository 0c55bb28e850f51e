"""What a report and a study both start from: systems' captions of the same located images."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from tellapart.data import Dataset, as_references, locate_images
from tellapart.errors import DataError
from tellapart.metrics.scores import Scores
from tellapart.similar import SimilarSets, by_cider
from tellapart.storage import StrPath
from tellapart.text.tokenizer import tokenize_all
from tellapart.workflows.score import Captions, K, score
from tellapart.workflows.score_inputs import read_sets, read_systems

Similar = SimilarSets | StrPath | Mapping[Any, Any] | None
Systems = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Comparison:
    dataset: Dataset  # the captioned images, then any others that are in their similar sets
    systems: Systems
    similar: SimilarSets

    def score(
        self,
        metrics: str | Iterable[str] | None,
        judge: str | None = None,
        bootstrap: int = 0,
        device: str = "auto",
    ) -> Scores:
        return score(
            self.dataset,
            self.systems,
            similar=self.similar,
            metrics=metrics,
            subset=len(next(iter(self.systems.values()))) < len(self.dataset),
            judge=judge,
            bootstrap=bootstrap,
            per_image=True,
            device=device,
        )


def read_comparison(
    data: Dataset | Captions,
    results: Captions,
    similar: Similar,
    *,
    split: str | None,
    subset: bool,
    images: StrPath | None,
) -> Comparison:
    dataset, systems = _matching_split(as_references(data, split), results, subset)
    ids = list(next(iter(systems.values())))
    if len(ids) < 2:
        raise DataError(
            f"The results cover one image of {dataset.source}, and telling images apart takes at "
            "least two. Give more captions."
        )
    examples = {example.id: example for example in dataset.examples}
    if similar is not None:
        sets = read_sets(similar, dataset, ids)
    else:
        sentences = [tokenize_all(examples[image].captions) for image in ids]
        sets = by_cider(ids, sentences, min(K, len(ids) - 1))
    pool = dict.fromkeys(chain(ids, *sets.neighbours.values()))
    dataset = replace(dataset, examples=tuple(examples[image] for image in pool))
    return Comparison(locate_images(dataset, images, required=False), systems, sets)


def cider_between(scores: Scores) -> dict[str, dict[str, float]]:
    """Each system's CIDErBtw for each image, as far as ``scores`` holds them."""
    return {
        system.name: {
            image: own["ciderbtw"] for image, own in system.per_image.items() if "ciderbtw" in own
        }
        for system in scores.systems
    }


def _matching_split(dataset: Dataset, results: Captions, subset: bool) -> tuple[Dataset, Systems]:
    """Results that cover exactly one split need not say which."""
    try:
        return dataset, read_systems(results, dataset, subset=subset)
    except DataError:
        for part in map(dataset.split, reversed(dataset.split_names)):
            with suppress(DataError):
                return part, read_systems(results, part, subset=False)
        raise
