"""The feature store: memory-mapped shards, addressed by the content of each image.

A shard is written once and whole, so a killed job loses only the shard it was filling, two jobs
can share a store, and an edited image can never meet its old features.
"""

import hashlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tellapart.core import progress
from tellapart.core.checksums import SEAL, is_intact, sealed
from tellapart.core.errors import ConfigError, warn
from tellapart.core.storage import write_bytes
from tellapart.models import distributed
from tellapart.models.interrupts import uninterrupted

FORMAT_VERSION = 2
ITEMS_PER_SHARD = 128
SECONDS_PER_SHARD = 60
PASSES_BETWEEN_BARRIERS = 32

Array = NDArray[np.floating[Any]]
Item = TypeVar("Item")

# From the keys of each pass, to the features of each pass. A key may be left out.
Encode = Callable[[Sequence[Sequence[str]]], Iterable[Mapping[str, Item]]]


@dataclass(frozen=True)
class ImageFeatures:
    pooled: Array  # (width,)
    regions: Array  # (regions, width); the count may differ between images


@dataclass(frozen=True)
class _Location:
    path: Path
    shard: Any
    row: int
    first_region: int
    region_count: int


class Store(ABC, Generic[Item]):
    """What one model gave, by the key of each input."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._locations: dict[str, _Location] = {}
        self._shards: set[Path] = set()
        self._unchecked: set[Path] = set()
        self.refresh()

    def refresh(self) -> None:
        """Take in the shards that others have written since."""
        shards = self.folder.glob(f"v[1-{FORMAT_VERSION}]-*.safetensors")
        for path in sorted({*shards} - self._shards):
            try:
                self._open(path)
            except FileNotFoundError:
                continue  # another process has found it damaged
            except (SafetensorError, KeyError, TypeError, ValueError):
                self._discard(path)
            else:
                self._unchecked.add(path)

    def catch_up(self, wanted: Iterable[str]) -> None:
        """Wait until the other processes have written their shards, and take those in."""
        if distributed.count() == 1:
            return
        distributed.barrier()
        self.refresh()
        if len(set(distributed.all_gather([sum(key in self for key in wanted)]))) > 1:
            raise ConfigError(
                "The processes do not see the same cache. Set TELLAPART_CACHE to a folder that all "
                "machines share."
            )

    def __contains__(self, key: str) -> bool:
        """A shard's checksum is checked when one of its keys is first asked for."""
        if key in self._locations and (path := self._locations[key].path) in self._unchecked:
            self._unchecked.remove(path)
            try:
                if not is_intact(path):
                    self._discard(path)
            except FileNotFoundError:
                self._forget(path)
        return key in self._locations

    def _location(self, key: str) -> _Location:
        if key not in self:
            raise KeyError(key)
        return self._locations[key]

    def _discard(self, path: Path) -> None:
        warn(f"The cache file {path} is damaged; what it held will be encoded again.")
        path.unlink(missing_ok=True)
        self._forget(path)

    def _forget(self, path: Path) -> None:
        self._shards.discard(path)
        self._locations = {key: at for key, at in self._locations.items() if at.path != path}

    @abstractmethod
    def add(self, keys: Sequence[str], items: Sequence[Item]) -> None:
        """Store these as one new shard."""

    def _write(self, counts: dict[str, int], tensors: dict[str, Array]) -> None:
        """``counts`` are each key's number of regions."""
        index = json.dumps(list(counts.items()))
        name = hashlib.sha256(index.encode()).hexdigest()[:16]
        path = self.folder / f"v{FORMAT_VERSION}-{name}.safetensors"
        write_bytes(path, sealed(save(tensors, metadata={"images": index} | SEAL)))
        self._open(path)

    def _open(self, path: Path) -> None:
        shard = safe_open(path, framework="numpy")
        self._shards.add(path)
        first_region = 0
        for row, (key, count) in enumerate(json.loads(shard.metadata()["images"])):
            self._locations[key] = _Location(path, shard, row, first_region, count)
            first_region += count


class FeatureStore(Store[ImageFeatures]):
    def __getitem__(self, key: str) -> ImageFeatures:
        at = self._location(key)
        regions = slice(at.first_region, at.first_region + at.region_count)
        return ImageFeatures(
            at.shard.get_slice("pooled")[at.row], at.shard.get_slice("regions")[regions]
        )

    def regions_once(self, key: str) -> Array:
        """By a mapping of its own, whose pages leave this process's memory with it."""
        at = self._location(key)
        with safe_open(at.path, framework="numpy") as shard:
            rows = slice(at.first_region, at.first_region + at.region_count)
            return np.asarray(shard.get_slice("regions")[rows])

    def add(self, keys: Sequence[str], items: Sequence[ImageFeatures]) -> None:
        tensors = {
            "pooled": np.stack([image.pooled for image in items]),
            "regions": np.concatenate([image.regions for image in items]),
        }
        self._write({k: len(image.regions) for k, image in zip(keys, items, strict=True)}, tensors)


class VectorStore(Store[Array]):
    """One vector for each text."""

    def __getitem__(self, key: str) -> Array:
        at = self._location(key)
        return np.asarray(at.shard.get_slice("pooled")[at.row])

    def add(self, keys: Sequence[str], items: Sequence[Array]) -> None:
        self._write(dict.fromkeys(keys, 0), {"pooled": np.stack(items)})


def image_key(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def fill_store(
    store: Store[Item], keys: Iterable[str], per_pass: int, encode: Encode[Item], title: str
) -> None:
    """Encode what the store lacks, in a way that a kill cannot change the result."""
    wanted = list(dict.fromkeys(keys))
    # A batch's other members move its results in the last bit. Cut from all keys, and not from
    # the missing ones, the passes of a resumed job are those of an unbroken one.
    passes = [wanted[first : first + per_pass] for first in range(0, len(wanted), per_pass)]
    passes = [missing for keys in passes if (missing := [key for key in keys if key not in store])]
    # The first decides, since each process may have seen the disk at another moment.
    passes = distributed.all_gather(passes if distributed.is_first() else [])
    if own := distributed.share(passes):
        _fill(store, own, encode, title, in_step=len(passes) // distributed.count())
    store.catch_up(wanted)


def _fill(
    store: Store[Item],
    passes: Sequence[Sequence[str]],
    encode: Encode[Item],
    title: str,
    in_step: int,
) -> None:
    """Over ``in_step`` passes the processes keep together, so that none waits long at the end."""
    pending: dict[str, Item] = {}
    last_stored = time.monotonic()

    def store_pending() -> None:
        with uninterrupted():
            if pending:
                store.add(list(pending), list(pending.values()))
                pending.clear()

    with progress.task(title, sum(map(len, passes))) as advance:
        try:
            for done, (keys, encoded) in enumerate(zip(passes, encode(passes), strict=True)):
                pending.update(encoded)
                advance(len(keys))
                is_due = time.monotonic() - last_stored > SECONDS_PER_SHARD
                if is_due or len(pending) >= ITEMS_PER_SHARD:
                    store_pending()
                    last_stored = time.monotonic()
                if done < in_step and done % PASSES_BETWEEN_BARRIERS == 0:
                    distributed.barrier()
        finally:
            store_pending()
