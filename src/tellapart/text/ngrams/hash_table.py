"""A hash table of integers that is filled, and asked, a whole array at a time."""

import numpy as np

from tellapart.text.ngrams.ragged import Ints

_SLOTS_PER_KEY = 8  # at least
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # of 2**64; its multiples spread any keys evenly


class HashTable:
    """The positions of different int64 keys. The few whose slot a later key took are sorted."""

    def __init__(self, keys: Ints) -> None:
        bits = (len(keys) * _SLOTS_PER_KEY + 1).bit_length()
        self._shift = np.uint64(64 - bits)
        self.absent = len(keys)
        self._keys = np.append(keys, np.iinfo(np.int64).max)
        self._holders = np.full(1 << bits, self.absent, np.int32)
        slots, positions = self._slots(keys), np.arange(len(keys))
        self._holders[slots] = positions
        displaced = np.append(positions[self._holders[slots] != positions], self.absent)
        self._displaced = displaced[self._keys[displaced].argsort()]
        self._displaced_keys = self._keys[self._displaced]

    def find(self, keys: Ints) -> Ints:
        """The position of each key, or ``absent``, which is the number of keys."""
        found = self._holders.take(self._slots(keys)).astype(np.int64)
        unsure = ((self._keys.take(found) != keys) & (found != self.absent)).nonzero()[0]
        keys = keys[unsure]
        places = self._displaced_keys.searchsorted(keys)
        is_there = self._displaced_keys[places] == keys
        found[unsure] = np.where(is_there, self._displaced[places], self.absent)
        return found

    def _slots(self, keys: Ints) -> Ints:
        slots: Ints = (keys.view(np.uint64) * _GOLDEN_RATIO >> self._shift).view(np.int64)
        return slots
