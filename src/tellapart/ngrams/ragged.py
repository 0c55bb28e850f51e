"""Lists of lists, held as one flat array and the offset at which each list starts."""

from collections.abc import Iterator, Sequence, Sized
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]


def sizes_of(lists: Sequence[Sized]) -> Ints:
    return np.fromiter(map(len, lists), np.int64, len(lists))


def offsets_of(sizes: Ints) -> Ints:
    """``[2, 3]`` gives ``[0, 2, 5]``."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners_of(sizes: Ints) -> Ints:
    """The list of each flat position: ``[2, 3]`` gives ``[0, 0, 1, 1, 1]``."""
    return np.repeat(np.arange(len(sizes)), sizes)


def gather(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The flat positions of the lists ``rows``, one list after another, and each list's size."""
    starts = offsets[rows]
    sizes = offsets[rows + 1] - starts
    positions = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    positions += np.arange(len(positions))
    return positions, sizes


def run_starts(values: Ints) -> NDArray[np.bool_]:
    """True wherever a value differs from the one before it."""
    starts = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def distinct(values: Ints) -> tuple[Ints, Ints]:
    """``np.unique(values, return_inverse=True)`` for int64 values from 0 up."""
    bits = len(values).bit_length()
    if int(values.max(initial=0)) << bits >= 1 << 63:
        return np.unique(values, return_inverse=True)
    # Sorting values with their positions in the low bits is much faster than an argsort.
    packed = np.sort(values << bits | np.arange(len(values)))
    ascending = packed >> bits
    is_first = run_starts(ascending)
    inverse = np.empty(len(values), np.int64)
    inverse[packed & ((1 << bits) - 1)] = np.cumsum(is_first) - 1
    return ascending[is_first], inverse


def batches(costs: Ints, budget: int) -> Iterator[slice]:
    """Consecutive slices that cost at most the budget plus their first item."""
    spent = np.cumsum(costs) // budget
    for start, stop in pairwise([*np.flatnonzero(run_starts(spent)).tolist(), len(costs)]):
        yield slice(start, stop)
