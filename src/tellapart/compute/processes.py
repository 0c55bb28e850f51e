"""The processes that torchrun or accelerate started, which all run the same workflow.

Only the command line joins them. Until then there is one process, and nothing here waits.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from tellapart import errors

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")
U = TypeVar("U")

LONGEST_WAIT = timedelta(days=7)  # the others wait while the first trains a listener

_rank_and_count = ContextVar("rank_and_count", default=(0, 1))


def rank() -> int:
    return _rank_and_count.get()[0]


def count() -> int:
    return _rank_and_count.get()[1]


def is_first() -> bool:
    """The first process alone writes results."""
    return rank() == 0


def rank_on_this_machine() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))


@contextmanager
def joined() -> Iterator[None]:
    """Join the other processes, if a launcher has started any."""
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        yield
        return
    import torch
    from torch import distributed

    has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
    backend = "cpu:gloo,cuda:nccl" if has_nccl else "gloo"
    distributed.init_process_group(backend, timeout=LONGEST_WAIT)
    with _acting_as(distributed.get_rank(), distributed.get_world_size()):
        yield
    # Not after an error: NCCL would wait for the others, while they wait for this one.
    distributed.destroy_process_group()


@contextmanager
def alone() -> Iterator[None]:
    """Work as if there were no other process."""
    with _acting_as(0, 1):
        yield


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's run of the items. The runs, in order of rank, make the whole."""
    return items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()]


def gathered(own: Sequence[T]) -> list[T]:
    """All processes' items, in order of rank. They travel as JSON."""
    if count() == 1:
        return list(own)
    import torch

    content = torch.frombuffer(bytearray(json.dumps(list(own)).encode()), dtype=torch.uint8)
    sizes = [int(size) for size in _from_all(torch.tensor([len(content)]))]
    padded = torch.nn.functional.pad(content, (0, max(sizes) - len(content)), value=ord(" "))
    return [item for part in _from_all(padded) for item in json.loads(part.numpy().tobytes())]


def shared_out(items: Sequence[T], work: Callable[[Sequence[T]], Sequence[U]]) -> list[U]:
    """Each process works on its share of the items, and all get every result, in order."""
    return gathered(work(share(items)))


def fill_in(missing: Sequence[T], store: Callable[[Sequence[T]], object]) -> None:
    """Each process stores its share of what the first finds missing, and waits for the others.

    The first decides, since each may have seen the disk at another moment.
    """
    if own := share(gathered(missing if is_first() else [])):
        store(own)
    gathered([])


def summed(own: "Tensor") -> "Tensor":
    """Add the other processes' tensors to this one, in place."""
    if count() > 1:
        from torch import distributed

        distributed.all_reduce(own)
    return own


def first_then_others(work: Callable[[], T]) -> T:
    """For work that stores its result: the first process does it, and the others find it done."""
    own: list[T] = []
    on_first(lambda: own.append(work()))
    with alone():
        return own[0] if own else work()


def on_first(work: Callable[[], object]) -> None:
    """The first process does the work while the others wait. Its error stops them all."""
    if count() == 1:
        work()
        return
    failure: list[Any] = []
    if is_first():
        try:
            with alone():
                work()
        except errors.TellapartError as error:
            failure = [[type(error).__name__, str(error)]]
    for kind, message in gathered(failure):
        raise getattr(errors, kind)(message)


def _from_all(own: "Tensor") -> list["Tensor"]:
    from torch import distributed

    parts = [own.clone() for _ in range(count())]
    distributed.all_gather(parts, own)
    return parts


@contextmanager
def _acting_as(rank: int, count: int) -> Iterator[None]:
    token = _rank_and_count.set((rank, count))
    try:
        yield
    finally:
        _rank_and_count.reset(token)
