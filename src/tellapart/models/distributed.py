"""The processes that torchrun, accelerate or srun started: a thin layer over torch.distributed.

All run the same workflow, so each must reach the same calls of this module in the same order.
Only the command line joins them. Until then there is one process, and nothing here waits.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from tellapart.core.errors import ConfigError, TellapartError

if TYPE_CHECKING:
    from torch import Tensor, nn

T = TypeVar("T")
U = TypeVar("U")

TIMEOUT = timedelta(minutes=30)  # torch's default. No process may work alone for longer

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


def from_slurm(given: Mapping[str, str]) -> dict[str, str]:
    """The variables that torchrun would set, for a task of `srun` that has no launcher."""
    # Not SLURM_NTASKS: a batch script has that too, and is one process. So is a shell of --pty.
    tasks = given.get("SLURM_STEP_NUM_TASKS", "1")
    if tasks == "1" or "WORLD_SIZE" in given or "SLURM_PTY_PORT" in given:
        return {}
    first_node = re.sub(r"\[(\d+).*?\]", r"\1", given["SLURM_STEP_NODELIST"]).split(",")[0]
    step = 100 * int(given["SLURM_JOB_ID"]) + int(given["SLURM_STEP_ID"])
    sees_one_gpu = "," not in given.get("CUDA_VISIBLE_DEVICES", ",")  # as with --gpus-per-task=1
    return {
        "WORLD_SIZE": tasks,
        "RANK": given["SLURM_PROCID"],
        "LOCAL_RANK": "0" if sees_one_gpu else given["SLURM_LOCALID"],
        "MASTER_ADDR": given.get("MASTER_ADDR", first_node),
        "MASTER_PORT": given.get("MASTER_PORT", str(20_000 + step % 9_973)),  # steps share nodes
    }


@contextmanager
def joined() -> Iterator[Callable[[str], bool]]:
    """Join the other processes, if a launcher has started any.

    Yields a test of whether a message is new, so that it is shown once however many meet it.
    """
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        yield lambda _message: True
        return
    import torch

    store = _init_process_group()
    with _acting_as(torch.distributed.get_rank(), torch.distributed.get_world_size()):
        yield lambda message: bool(store.add(f"shown/{message!a}", 1) == 1)
        barrier()  # none reports success before the first has written the results
    # Not after an error: NCCL would wait for the others, while they wait for this one.
    torch.distributed.destroy_process_group()


def _init_process_group() -> Any:
    import torch

    dist: Any = torch.distributed
    has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
    backend = "cpu:gloo,cuda:nccl" if has_nccl else "gloo"
    try:
        shared, own_rank, size = next(dist.rendezvous("env://", timeout=TIMEOUT))
        # torchrun's store outlives a restart, and holds the addresses of the dead processes.
        store = dist.PrefixStore(f"attempt {shared.add('attempts', 0)}", shared)
        dist.init_process_group(backend, None, TIMEOUT, size, own_rank, store)
        dist.all_reduce(torch.zeros(1))  # by now, all have read the number
        shared.add("attempts", 1)
    except (RuntimeError, ValueError) as error:
        raise ConfigError(
            f"The processes cannot connect: {error}\nNo firewall may stand between the machines. "
            "Where a machine's name leads to its loopback, set GLOO_SOCKET_IFNAME to the "
            "interface by which the others reach it."
        ) from error
    return store


@contextmanager
def alone() -> Iterator[None]:
    """Work as if there were no other process."""
    with _acting_as(0, 1):
        yield


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's run of the items. The runs, in order of rank, make the whole."""
    return items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()]


def shard(items: Sequence[T], work: Callable[[Sequence[T]], Sequence[U]]) -> list[U]:
    """Each process works on its share of the items, and all get every result, in order."""
    return all_gather(work(share(items)))


def all_gather(own: Sequence[T]) -> list[T]:
    """All processes' items, in order of rank."""
    parts = [list(own)] * count()
    if count() > 1:
        _collective("all_gather_object", parts, list(own))
    return [item for part in parts for item in part]


def barrier() -> None:
    all_gather([])  # torch's own would make NCCL take a GPU, also for work on the CPU


def all_reduce(own: "Tensor") -> "Tensor":
    """Add the other processes' tensors to this one, in place."""
    if count() > 1:
        _collective("all_reduce", own)
    return own


def all_reduce_gradients(model: "nn.Module") -> None:
    import torch

    if count() > 1:
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        total = all_reduce(torch.cat([gradient.flatten() for gradient in gradients]))
        for own, part in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
            own.copy_(part.view_as(own))


def first_then_others(work: Callable[[], T]) -> T:
    """For work that stores its result: the first process does it, and the others find it done."""
    own: list[T] = []
    on_first(lambda: own.append(work()))
    with alone():
        return own[0] if own else work()


def on_first(work: Callable[[], object]) -> None:
    """The first process does the work while the others wait. Its error stops them all."""
    failure = []
    if is_first():
        try:
            with alone():
                work()
        except TellapartError as error:
            failure.append(error)
    for found in all_gather(failure):
        raise found


def _collective(name: str, *arguments: object) -> None:
    import torch

    try:
        getattr(torch.distributed, name)(*arguments)
    except RuntimeError as error:
        raise TellapartError(
            "Another process has stopped, or its machine does not answer. The work so far is "
            f"kept; the same command goes on from it.\n{error}"
        ) from error


@contextmanager
def _acting_as(rank: int, count: int) -> Iterator[None]:
    token = _rank_and_count.set((rank, count))
    try:
        yield
    finally:
        _rank_and_count.reset(token)
