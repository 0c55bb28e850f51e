"""Batches of a size that suits the device, and that halves when its memory runs out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn, TypeVar

import torch

from tellapart.core import progress
from tellapart.core.errors import ModelError, TellapartError

Item = TypeVar("Item")
Done = TypeVar("Done")

CPU_ROOM, SHARED_ROOM = 300_000_000, 1_000_000_000  # bytes. Apple's GPU shares the CPU's memory
FEWEST = 4  # however large an item is: halving finds out if that is too many


class Job(NamedTuple):
    """One kind of work, with the most items that a batch of it has."""

    name: str
    on_cpu: int
    on_gpu: int


class Batcher:
    """Remembers each job's size, so one should last as long as the model that does them."""

    def __init__(self, device: torch.device) -> None:
        self._is_cpu = device.type == "cpu"
        self._sizes: dict[Job, int] = {}
        self._first_room = self.room = _room(device)  # bytes for a batch. It halves with any size

    def size(self, job: Job, bytes_each: int = 1) -> int:
        most = job.on_cpu if self._is_cpu else job.on_gpu
        return self._sizes.get(job) or min(most, max(self._first_room // bytes_each, FEWEST))

    def run(
        self,
        job: Job,
        items: Iterable[Item],
        work: Callable[[Sequence[Item]], Done],
        name: Callable[[Item], str],
        bytes_each: int = 1,
    ) -> Iterator[Done]:
        """What ``work`` gives for each batch, in order. ``name`` gives an item's image."""
        waiting = deque(items)
        while waiting:
            size = self.size(job, bytes_each)
            batches = -(-len(waiting) // size)  # of like sizes: a small last one costs as much
            batch = [waiting.popleft() for _ in range(-(-len(waiting) // batches))]
            try:
                done = work(batch)
            except Exception as error:
                if _is_out_of_memory(error) and size > 1:
                    self._halve(job, len(batch))
                    waiting.extendleft(reversed(batch))
                    continue
                if len(batch) == 1 or not isinstance(error, TellapartError):
                    _raise_for(name(batch[0]), error)
            else:
                yield done
                continue
            yield from self._one_by_one(job, batch, work, name)

    def _halve(self, job: Job, failed: int) -> None:
        self._sizes[job] = max(failed // 2, 1)
        self.room //= 2
        progress.note(f"Memory ran out, so {job.name} goes on in batches of {self._sizes[job]}.")

    def _one_by_one(
        self,
        job: Job,
        batch: Sequence[Item],
        work: Callable[[Sequence[Item]], Done],
        name: Callable[[Item], str],
    ) -> Iterator[Done]:
        """After a batch has failed: the good items are done before a bad one's error is raised."""
        failures = []
        for item in batch:
            try:
                done = work([item])
            except TellapartError as error:
                failures.append((name(item), error))
            else:
                yield done
        if failures:
            _raise_for(*failures[0])
        self._sizes[job] = 1  # no item was at fault, so this model takes no batches


def _room(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory) // 10
    return CPU_ROOM if device.type == "cpu" else SHARED_ROOM


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Apple's GPU raises a plain RuntimeError. Either may be the cause of one of our own."""
    is_apples = isinstance(error, RuntimeError) and "out of memory" in str(error)
    if is_apples or isinstance(error, torch.OutOfMemoryError):
        return True
    return error is not None and _is_out_of_memory(error.__cause__)


def _raise_for(image: str, error: Exception) -> NoReturn:
    if _is_out_of_memory(error):
        raise ModelError(
            f"There is not enough memory for {image}, even alone. Free the GPU of other programs, "
            "or use a smaller --model, --max-side or --precision, or --device cpu."
        ) from error
    if isinstance(error, ModelError):
        raise ModelError(f"{error}\nIt was working on {image}.") from error
    raise error
