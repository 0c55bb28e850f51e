import weakref

import pytest
import torch

from tellapart import ModelError
from tellapart.models.batches import CPU_ROOM, FEWEST, Batcher, Job

CPU, JOB = torch.device("cpu"), Job("work", on_cpu=8, on_gpu=64)


def within(most, tried):
    def work(batch):
        tried.append(len(batch))
        if len(batch) > most:
            raise torch.OutOfMemoryError
        return batch

    return work


def test_a_size_suits_the_device_and_the_items():
    on_cpu = [Batcher(CPU).size(JOB, each) for each in (1, CPU_ROOM // 6, 2 * CPU_ROOM)]
    assert (on_cpu, Batcher(torch.device("mps")).size(JOB)) == ([8, 6, FEWEST], 64)


def test_batches_are_even_and_in_order():
    assert list(Batcher(CPU).run(JOB, "abcdefghi", "".join, str)) == ["abcde", "fghi"]


def test_a_size_halves_until_it_fits_and_stays_so():
    batcher, tried = Batcher(CPU), []
    for _ in range(2):
        done = batcher.run(JOB, range(8), within(3, tried), str)
        assert [item for batch in done for item in batch] == list(range(8))
    assert tried == [8, 4, *[2] * 8]
    assert (batcher.room, batcher.size(JOB._replace(name="other"))) == (CPU_ROOM // 4, 8)


def test_what_a_failed_batch_held_is_freed_before_the_next():
    held = weakref.WeakSet()

    def work(batch):
        held.add(tensor := torch.zeros(1))
        assert list(held) == [tensor]
        return within(1, [])(batch)

    assert len(list(Batcher(CPU).run(JOB, "abcd", work, str))) == 4


def test_one_image_that_does_not_fit_is_a_clear_error():
    with pytest.raises(ModelError, match=r"not enough memory for a\.png, even alone"):
        list(Batcher(CPU).run(JOB, "ab", within(0, []), "{}.png".format))


def test_a_bad_image_is_named_once_the_rest_of_its_batch_is_done():
    def work(batch):
        if "b" in batch:
            raise ModelError("It failed.")
        return "".join(batch)

    done = []
    with pytest.raises(ModelError, match=r"It failed\.\nIt was working on b\.$"):
        done.extend(Batcher(CPU).run(JOB, "abc", work, str))
    assert done == ["a", "c"]


def test_a_model_that_takes_no_batches_gets_no_more():
    tried = []

    def work(batch):
        tried.append(len(batch))
        if len(batch) > 1:
            raise ModelError("It has no padding token.")

    assert len(list(Batcher(CPU).run(JOB, range(16), work, str))) == 16
    assert tried == [8, *[1] * 16]
