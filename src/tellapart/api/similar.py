"""`tellapart similar`: each image's look-alikes, by any of the paper's similarities."""

from tellapart.core.config import SIGLIP
from tellapart.core.config.recipe import Recipe
from tellapart.core.errors import needing_models
from tellapart.core.storage import StrPath, check_outputs
from tellapart.data import Reading, read_dataset
from tellapart.models import distributed
from tellapart.similar import SimilarSets, pools_of, sets_from_text


def find_similar(
    data: StrPath,
    out: StrPath | None = None,
    *,
    by: str = "vsepp",
    k: int = 5,
    split: str | None = None,
    encoder: str = SIGLIP,
    images: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
) -> SimilarSets:
    """The ``k`` most similar images of each image, within its own split.

    ``vsepp`` and ``scan`` first train their listener on the train split. ``encoder`` makes the
    features, and for ``clip`` it is the listener.
    """
    settings = {"similar": {"by": by, "k": k, "clip": encoder}, "features.encoder": encoder}
    recipe = Recipe.load(overrides=settings)
    config = recipe.config()
    dataset = read_dataset(data, Reading(id_field, reference_field, encoding=encoding))
    check_outputs({"similar sets": out}, [data, dataset, images, encoder], overwrite)
    if by in ("cider", "random"):
        pools = pools_of(dataset if split is None else dataset.split(split), k)
        found = [sets_from_text(pool, by, k, config.seed) for pool in pools]
    else:
        with needing_models():
            from tellapart.training.similar_sets import sets_by_a_model

        found = sets_by_a_model(dataset, images, recipe, device, split)
    sets = SimilarSets({i: others for part in found for i, others in part.neighbours.items()}, by)
    if out is not None:
        distributed.on_first(lambda: sets.save(out))
    return sets
