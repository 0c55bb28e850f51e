"""The processes that torchrun or accelerate started, which all run the same workflow.

Only the command line joins them. Until then there is one process, and nothing here waits.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from tellapart.core import errors

if TYPE_CHECKING:
    from torch import Tensor

    from tellapart.models.group import Group

T = TypeVar("T")
U = TypeVar("U")
Tell = Callable[[str], None]

_rank_and_count = ContextVar("rank_and_count", default=(0, 1))
_group: ContextVar["Group"] = ContextVar("group")


def rank() -> int:
    return _rank_and_count.get()[0]


def count() -> int:
    return _rank_and_count.get()[1]


def is_first() -> bool:
    """The first process alone writes results."""
    return rank() == 0


def machine() -> str:
    """Of this process's machine, for messages."""
    return _group.get().machine


def rank_on_this_machine() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))


@contextmanager
def joined(warn: Tell, stop: Tell) -> Iterator[Tell]:
    """Join the other processes, if a launcher has started any.

    Yields what to call in place of ``warn``, so that a warning is given once however many meet it.
    ``stop`` must end this process. It is called, from any thread, when another is gone.
    """
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        yield warn
        return
    from tellapart.models.group import Group

    with Group.joined(warn, stop) as group, _acting_as(group.rank, group.count):
        token = _group.set(group)
        try:
            yield group.warn
        finally:
            _group.reset(token)


@contextmanager
def alone() -> Iterator[None]:
    """Work as if there were no other process."""
    with _acting_as(0, 1):
        yield


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's run of the items. The runs, in order of rank, make the whole."""
    return items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()]


def all_gather(own: Sequence[T]) -> list[T]:
    """All processes' items, in order of rank. They travel as JSON."""
    return list(own) if count() == 1 else _group.get().all_gather(own)


def shard(items: Sequence[T], work: Callable[[Sequence[T]], Sequence[U]]) -> list[U]:
    """Each process works on its share of the items, and all get every result, in order."""
    return all_gather(work(share(items)))


def fill_in(missing: Sequence[T], store: Callable[[Sequence[T]], object]) -> None:
    """Each process stores its share of what the first finds missing, and waits for the others.

    The first decides, since each may have seen the disk at another moment.
    """
    if own := share(all_gather(missing if is_first() else [])):
        store(own)
    all_gather([])


def all_reduce(own: "Tensor") -> "Tensor":
    """Add the other processes' tensors to this one, in place."""
    if count() > 1:
        _group.get().add_up(own)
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
    for kind, message in all_gather(failure):
        raise getattr(errors, kind)(message)


@contextmanager
def _acting_as(rank: int, count: int) -> Iterator[None]:
    token = _rank_and_count.set((rank, count))
    try:
        yield
    finally:
        _rank_and_count.reset(token)
