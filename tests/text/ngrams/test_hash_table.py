import numpy as np
import pytest

from tellapart.text.ngrams.hash_table import HashTable


@pytest.mark.parametrize("size", [0, 1, 5_000])
def test_finds_what_a_dict_finds(size):
    asked = np.random.default_rng(size).integers(-(1 << 62), 1 << 62, 2 * size + 10)
    position = {key: place for place, key in enumerate(asked[:size].tolist())}
    table = HashTable(asked[:size])
    assert table.find(asked).tolist() == [position.get(key, size) for key in asked.tolist()]
