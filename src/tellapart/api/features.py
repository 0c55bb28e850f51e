"""`tellapart features`: encode a dataset's images into the cache."""

from pathlib import Path

from tellapart.core.config import SIGLIP
from tellapart.core.config.recipe import Recipe
from tellapart.core.storage import StrPath
from tellapart.data import Reading, read_dataset
from tellapart.models.devices import choose_device
from tellapart.models.features.datasets import with_features, with_images
from tellapart.models.machines import check_same, check_shared


def extract_features(
    data: StrPath,
    *,
    encoder: str = SIGLIP,
    grid: int = 4,
    detector: str | None = None,
    images: StrPath | None = None,
    device: str = "auto",
    precision: str = "auto",
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
) -> Path:
    """Encode the images of ``data`` that the cache lacks, and return the store's folder."""
    features = {"encoder": encoder, "grid": grid, "detector": detector or ""}
    config = Recipe.load(overrides={"features": features, "precision": precision}).config()
    dataset = read_dataset(data, Reading(id_field, reference_field, encoding=encoding))
    dataset = with_images(dataset, images, config.features)
    check_same(dataset, config)
    check_shared()
    return with_features(dataset, config, choose_device(device))[1].store.folder
