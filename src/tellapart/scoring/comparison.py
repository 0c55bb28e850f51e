"""What a report and a study both start from: systems' captions of the same located images."""

from dataclasses import dataclass, replace
from itertools import chain

from tellapart.core.errors import DataError, name_some, warn
from tellapart.data import Dataset, locate_images
from tellapart.scoring.inputs import CaptionSource, Systems, read_sets
from tellapart.scoring.objects import TrueObjects, read_objects
from tellapart.scoring.scorer import ScoreOptions, judging_by, read_inputs, score_systems
from tellapart.scoring.scores import Scores
from tellapart.similar import SimilarSets, sets_from_text


@dataclass(frozen=True)
class Comparison:
    dataset: Dataset  # the captioned images, then any others that are in their similar sets
    systems: Systems
    similar: SimilarSets  # each is empty if nothing could say which images are alike
    objects: TrueObjects | None = None

    def score(self, options: ScoreOptions) -> Scores:
        """Each image's scores too."""
        own = replace(
            options,
            similar=self.similar if self.similar.k else None,
            objects=options.objects and self.objects,
            subset=len(next(iter(self.systems.values()))) < len(self.dataset),
            split=None,
            images=None,
            reading=None,
            per_image=True,
        )
        return score_systems(self.dataset, self.systems, own)


def read_comparison(
    data: Dataset | CaptionSource | None,
    results: CaptionSource,
    options: ScoreOptions,
) -> Comparison:
    dataset, seeded = read_inputs(data, results, options, any_split=True)
    systems = {name: own[0] for name, own in seeded.items()}
    if several := [name for name, own in seeded.items() if len(own) > 1]:
        warn(f"Only the first seed is used of {name_some(several)}. `tellapart score` uses all.")
    ids = list(next(iter(systems.values())))
    if len(ids) < 2:
        raise DataError(
            f"The results cover one image of {dataset.source}, and telling images apart takes at "
            "least two. Give more captions."
        )
    examples = {example.id: example for example in dataset.examples}
    k = options.size_of_sets(len(ids))
    if options.similar is not None:
        sets = read_sets(options.similar, dataset, ids)
    elif not options.no_references:
        scored = replace(dataset, examples=tuple(map(examples.__getitem__, ids)))
        sets = sets_from_text(scored, "cider", k, 0)
    else:
        seen = options.judge and judging_by(None, dataset, ids, options).look_alikes(ids, k)
        sets = seen or SimilarSets({image: [] for image in ids}, "none")
    pool = dict.fromkeys(chain(ids, *sets.neighbours.values()))
    dataset = replace(dataset, examples=tuple(examples[image] for image in pool))
    dataset = locate_images(dataset, options.images, required=False)
    if options.objects is None:
        return Comparison(dataset, systems, sets)
    objects = read_objects(options.objects, options.synonyms, dataset, ids, options.reading)
    return Comparison(dataset, systems, sets, objects)


def cider_between(scores: Scores) -> dict[str, dict[str, float]]:
    """Each system's CIDErBtw for each image, as far as ``scores`` holds them."""
    return {
        system.name: {
            image: own["ciderbtw"] for image, own in system.per_image.items() if "ciderbtw" in own
        }
        for system in scores.systems
    }
