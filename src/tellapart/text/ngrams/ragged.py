"""Lists of lists, held as one flat array and the offset at which each list starts."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from functools import reduce
from itertools import pairwise, starmap
from operator import iadd
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]


def flattened(lists: Iterable[Sequence[T]]) -> list[T]:
    """``list(chain.from_iterable(lists))``, at twice the speed."""
    return reduce(iadd, lists, [])


def sizes_of(lists: Sequence[Sized]) -> Ints:
    return np.fromiter(map(len, lists), np.int64, len(lists))


def offsets_of(sizes: Ints) -> Ints:
    """``[2, 3]`` gives ``[0, 2, 5]``."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def owners_of(sizes: Ints) -> Ints:
    """The list of each flat position: ``[2, 3]`` gives ``[0, 0, 1, 1, 1]``."""
    return np.arange(len(sizes)).repeat(sizes)


def gather(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The flat positions of the lists ``rows``, one list after another, and each list's size."""
    stops = offsets[1:].take(rows)
    sizes = stops - offsets.take(rows)
    positions = (stops - sizes.cumsum()).repeat(sizes)
    positions += np.arange(len(positions))
    return positions, sizes


def run_starts(values: Ints) -> NDArray[np.bool_]:
    """True wherever a value differs from the one before it."""
    starts = np.empty(len(values), np.bool_)
    starts[:1] = True
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def distinct(values: Ints) -> tuple[Ints, Ints]:
    """``np.unique(values, return_inverse=True)`` for int64 values from 0 up."""
    bits = len(values).bit_length()
    if int(values.max(initial=0)) << bits >= 1 << 63:
        return np.unique(values, return_inverse=True)
    # Sorting values with their positions in the low bits is much faster than an argsort.
    packed = values << bits | np.arange(len(values))
    packed.sort()
    is_first = run_starts(ascending := packed >> bits)
    inverse = np.empty(len(values), np.int64)
    inverse[packed & ((1 << bits) - 1)] = is_first.cumsum() - 1
    return ascending.compress(is_first), inverse


def batches(costs: Ints, budget: int) -> Iterator[slice]:
    """Consecutive slices that cost at most the budget plus their first item."""
    starts = np.flatnonzero(run_starts(costs.cumsum() // budget)).tolist()
    return starmap(slice, pairwise([*starts, len(costs)]))
