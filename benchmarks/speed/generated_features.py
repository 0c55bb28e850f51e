"""Random features of the bottom-up shape, 36 x 2048, in a real store."""

from pathlib import Path

import numpy as np
import torch

from tellapart.models.features.encoders import IMPORTED, OWN_GRID, EncoderSpec
from tellapart.models.features.images import Features
from tellapart.models.features.store import FeatureStore, ImageFeatures, fill_store

REGIONS, WIDTH = 36, 2048


def generated_features(ids: list[str], folder: Path, different: int) -> Features:
    """The images share ``different`` features between them, to spare the disk."""
    random = np.random.default_rng(0)
    regions = random.random((4096, WIDTH), np.float32).astype(np.float16)

    def drawn():
        own = regions[random.integers(len(regions), size=REGIONS)]
        return ImageFeatures(own[0], own)

    def encode(passes):
        return ({key: drawn() for key in keys} for keys in passes)

    keys = {image: str(row % different) for row, image in enumerate(ids)}
    store = FeatureStore(folder)
    fill_store(store, keys.values(), 128, encode, "Generating features")
    spec = EncoderSpec(IMPORTED, f"generated-{different}", OWN_GRID, {})
    return Features(spec, store, keys, torch.device("cpu"))
