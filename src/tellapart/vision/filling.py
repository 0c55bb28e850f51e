"""Fills a feature store with what it lacks, in a way that a kill cannot change the result."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from tellapart import progress
from tellapart.compute import processes
from tellapart.compute.interrupts import uninterrupted
from tellapart.errors import ConfigError
from tellapart.vision.store import FeatureStore, ImageFeatures

ITEMS_PER_SHARD = 128
SECONDS_PER_SHARD = 60

# From the keys of each pass, to the features of each pass. A key may be left out.
Encode = Callable[[Sequence[Sequence[str]]], Iterable[Mapping[str, ImageFeatures]]]


def filled_store(
    store: FeatureStore, keys: Iterable[str], per_pass: int, encode: Encode, title: str
) -> FeatureStore:
    wanted = list(dict.fromkeys(keys))
    # A batch's other members move its results in the last bit. Cut from all keys, and not from
    # the missing ones, the passes of a resumed job are those of an unbroken one.
    passes = [wanted[first : first + per_pass] for first in range(0, len(wanted), per_pass)]
    passes = [missing for keys in passes if (missing := [key for key in keys if key not in store])]
    if own := processes.share(processes.as_the_first_has(passes)):
        _fill(store, own, encode, title)
    if processes.count() > 1:
        processes.wait_for_all()
        store.refresh()
        if len(set(processes.gathered([sum(key in store for key in wanted)]))) > 1:
            raise ConfigError(
                "The processes do not see the same cache. Set TELLAPART_CACHE to a folder that all "
                "machines share."
            )
    return store


def _fill(store: FeatureStore, passes: Sequence[Sequence[str]], encode: Encode, title: str) -> None:
    pending: dict[str, ImageFeatures] = {}
    last_stored = time.monotonic()

    def store_pending() -> None:
        with uninterrupted():
            if pending:
                store.add(list(pending), list(pending.values()))
                pending.clear()

    with progress.task(title, sum(map(len, passes))) as advance:
        try:
            for keys, encoded in zip(passes, encode(passes), strict=True):
                pending.update(encoded)
                advance(len(keys))
                is_due = time.monotonic() - last_stored > SECONDS_PER_SHARD
                if is_due or len(pending) >= ITEMS_PER_SHARD:
                    store_pending()
                    last_stored = time.monotonic()
        finally:
            store_pending()
