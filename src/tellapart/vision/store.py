"""The feature store: memory-mapped shards, addressed by the content of each image.

A shard is written once and whole, so a killed job loses only the shard it was filling, two jobs
can share a store, and an edited image can never meet its old features.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tellapart.errors import warn
from tellapart.storage import write_bytes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ImageFeatures:
    pooled: NDArray[np.floating[Any]]  # (width,)
    regions: NDArray[np.floating[Any]]  # (regions, width); the count may differ between images


@dataclass(frozen=True)
class _Location:
    shard: Any
    row: int
    first_region: int
    region_count: int


class FeatureStore:
    """The features that one encoder gave, by image key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._locations: dict[str, _Location] = {}
        self._shards: set[Path] = set()
        self.refresh()

    def refresh(self) -> None:
        """Take in the shards that others have written since."""
        for path in sorted({*self.folder.glob(f"v{FORMAT_VERSION}-*.safetensors")} - self._shards):
            try:
                self._open(path)
            except FileNotFoundError:
                continue  # another process has found it damaged
            except (SafetensorError, KeyError, TypeError, ValueError):
                warn(f"The cache file {path} is damaged; its images will be encoded again.")
                path.unlink(missing_ok=True)

    def __contains__(self, key: str) -> bool:
        return key in self._locations

    def __getitem__(self, key: str) -> ImageFeatures:
        at = self._locations[key]
        regions = slice(at.first_region, at.first_region + at.region_count)
        return ImageFeatures(
            at.shard.get_slice("pooled")[at.row], at.shard.get_slice("regions")[regions]
        )

    def add(self, keys: Sequence[str], features: Sequence[ImageFeatures]) -> None:
        """Store these images as one new shard."""
        tensors = {
            "pooled": np.stack([image.pooled for image in features]),
            "regions": np.concatenate([image.regions for image in features]),
        }
        counts = [len(image.regions) for image in features]
        index = json.dumps(list(zip(keys, counts, strict=True)))
        name = hashlib.sha256(index.encode()).hexdigest()[:16]
        path = self.folder / f"v{FORMAT_VERSION}-{name}.safetensors"
        write_bytes(path, save(tensors, metadata={"images": index}))
        self._open(path)

    def _open(self, path: Path) -> None:
        shard = safe_open(path, framework="numpy")
        self._shards.add(path)
        first_region = 0
        for row, (key, count) in enumerate(json.loads(shard.metadata()["images"])):
            self._locations[key] = _Location(shard, row, first_region, count)
            first_region += count


def image_key(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
