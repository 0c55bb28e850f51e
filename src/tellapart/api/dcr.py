"""DCR for other people's trainers: each caption's weight, and its image's similar references."""

from collections.abc import Iterable
from typing import Any

from tellapart.core.config.recipe import Recipe
from tellapart.core.errors import warn
from tellapart.data import Dataset, Reading
from tellapart.scoring.inputs import Similar, read_sets
from tellapart.similar import SimilarSets, caption_weights, sets_from_text
from tellapart.similar.rows import Rows
from tellapart.text.ngrams import IdfTable
from tellapart.text.tokenizer import tokenize_all

K = 5


def dcr_weights(
    rows: Iterable[Any],
    *,
    similar: Similar = None,
    k: int | None = None,
    lambda_w: float = 1.5,
    alpha_w: float = 0.75,
    id_field: str | None = None,
    reference_field: str | None = None,
) -> list[Any]:
    """DCR's eq. 7: the less a caption also fits similar images, the higher its weight.

    A row with one caption gets a number, and a row with a list of captions a list of numbers.

    Args:
        rows: A ``datasets.Dataset``, or a list of records, of captions or of lists of captions.
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        k: How many similar images count: by default 5, or all of those given.
        lambda_w: The weight of a caption that fits no similar image.
        alpha_w: What the image's least distinctive caption loses of that.
        id_field: The field that names a row's image. Without one, each row is an image of its
            own, and goes by its position from 0.
        reference_field: The field that holds the captions.
    """
    Recipe.load(overrides={"dcr": {"lambda_w": lambda_w, "alpha_w": alpha_w}}).config()
    given = Rows.of(rows, Reading(id_field, reference_field))
    dataset = given.dataset
    captions = [tokenize_all(example.captions) for example in dataset.examples]
    if all(len(own) == 1 for own in captions):
        warn(
            "A weight compares the captions of one image, and each image has only one. If rows "
            "share an image, name the field that says so with id_field."
        )
    neighbours = _sets(dataset, similar, k).rows(dataset.ids)
    idf = IdfTable.from_documents(captions)
    return given.shaped(caption_weights(captions, neighbours, idf, lambda_w, alpha_w).tolist())


def similar_references(
    rows: Iterable[Any],
    *,
    similar: Similar = None,
    k: int | None = None,
    id_field: str | None = None,
    reference_field: str | None = None,
) -> list[list[str]]:
    """For each row, all captions of its image's similar images, the most similar image first.

    The arguments are those of ``dcr_weights``.
    """
    given = Rows.of(rows, Reading(id_field, reference_field))
    references, sets = given.dataset.references, _sets(given.dataset, similar, k).neighbours
    return [[text for other in sets[row.image] for text in references[other]] for row in given.rows]


def _sets(dataset: Dataset, similar: Similar, k: int | None) -> SimilarSets:
    if similar is None:
        return sets_from_text(dataset, "cider", K if k is None else k, seed=0)
    sets = read_sets(similar, dataset, dataset.ids)
    return sets if k is None else sets.top(k)
