import numpy as np
import pytest
import torch

from tellapart.core.errors import DataError
from tellapart.models.listeners import similarity
from tellapart.models.listeners.look_alikes import LOOK_ALIKES, SAME_PICTURE, LookAlikes
from tellapart.similar import triangle


def exhaustive(numbers, vectors):
    cosines = (vectors @ vectors.T).tolist()
    firsts = []
    for row, own in enumerate(cosines):
        earliest = next(other for other, cosine in enumerate(own) if cosine >= SAME_PICTURE)
        firsts.append(row if earliest == row else firsts[earliest])
    copies, nearest = {}, {}
    for number, first in zip(numbers, firsts, strict=True):
        copies.setdefault(str(numbers[first]), []).append(str(number))
    for first in set(firsts):
        others = sorted((-cosines[first][other], numbers[other]) for other in set(firsts) - {first})
        nearest[str(numbers[first])] = [str(number) for _, number in others[:LOOK_ALIKES]]
    return copies, nearest


@pytest.mark.parametrize("tile", [1, 7, 1024])
@pytest.mark.parametrize(("images", "width"), [(1, 4), (3, 8), (40, 4), (60, 6), (250, 12)])
def test_copies_and_ties_are_as_in_an_exhaustive_search(monkeypatch, tile, images, width):
    monkeypatch.setattr(similarity, "_TILE", max(tile, images // 30))
    monkeypatch.setattr(triangle, "_BATCH_COLUMNS", 5)
    generator = np.random.default_rng(images)
    # Four halves are a unit vector, and their products are exact.
    halves = generator.permuted(np.tile(np.arange(width) < 4, (images, 1)), axis=1) / 2
    vectors, numbers = torch.tensor(halves).float(), generator.permutation(images).tolist()
    found = LookAlikes(list(map(str, numbers)), vectors)
    assert (found.copies, found.nearest) == exhaustive(numbers, vectors)


@pytest.mark.parametrize("tile", [2, 1024])
def test_a_copy_of_a_copy_is_the_same_picture(monkeypatch, tile):
    monkeypatch.setattr(similarity, "_TILE", tile)
    angles = torch.tensor([0, 1, 0.01, 0.02, -2, 0.03])
    found = LookAlikes(list("abcdef"), torch.stack([angles.cos(), angles.sin()], 1))
    assert found.copies == {"a": list("acdf"), "b": ["b"], "e": ["e"]}
    assert found.nearest == {"a": ["b", "e"], "b": ["a", "e"], "e": ["a", "b"]}


def test_a_vector_that_is_not_a_number_is_named():
    with pytest.raises(DataError, match="not a number for b"):
        _ = LookAlikes(["a", "b"], torch.tensor([[1, 0], [torch.nan, 0]])).nearest
