"""The process group behind `processes`: what travels between its members, and how it ends."""

import json
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed
from torch.distributed import PrefixStore  # type: ignore[attr-defined]
from torch.distributed.rendezvous import rendezvous

from tellapart.core.errors import ConfigError, TellapartError
from tellapart.models.lifelines import Watch
from tellapart.models.meeting import SECONDS_TO_MEET, interface_with, machine_at, meet

T = TypeVar("T")

LONGEST_WAIT = timedelta(days=7)  # the others wait while the first trains a listener
SECONDS_FOR_NEWS = 10  # gloo may notice a loss before the lifelines tell its cause
INTERFACE = "GLOO_SOCKET_IFNAME"


@dataclass
class Group:
    rank: int
    count: int
    machine: str
    _watch: Watch
    _show: Callable[[str], object]
    _shown: set[str] = field(default_factory=set)
    _held: deque[str] = field(default_factory=deque)

    @classmethod
    @contextmanager
    def joined(
        cls, warn: Callable[[str], object], stop: Callable[[str], object]
    ) -> Iterator["Group"]:
        patience = timedelta(seconds=SECONDS_TO_MEET)
        store, rank, count = next(rendezvous("env://", timeout=patience))
        meeting = meet(store, rank, count)
        group = cls(rank, count, machine_at(meeting.address), Watch(meeting.lines, stop), warn)
        try:
            group._connect(PrefixStore(meeting.token, store), meeting.address)
            yield group
            group.all_gather([])  # none reports success before the first has written the results
        except BaseException as error:
            group._watch.leave(f"Process {rank} on {group.machine} stopped: {_why(error)}")
            group._show_once(group._take_held())
            raise
        group._watch.leave()
        # Not after an error: NCCL would wait for the others, while they wait for this one.
        distributed.destroy_process_group()

    def _connect(self, store: PrefixStore, address: str) -> None:
        # Left alone, gloo takes the address of the machine's name, which is often its loopback.
        if interface := interface_with(address):
            os.environ.setdefault(INTERFACE, interface)
        has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
        try:
            distributed.init_process_group(
                "cpu:gloo,cuda:nccl" if has_nccl else "gloo",
                timeout=LONGEST_WAIT,
                store=store,
                rank=self.rank,
                world_size=self.count,
            )
        except RuntimeError as error:
            raise ConfigError(
                f"gloo cannot connect the processes. On each machine, set {INTERFACE} to the "
                f"interface by which the others reach it; on {self.machine} it is "
                f"{os.environ.get(INTERFACE, 'not set')}.\n{error}"
            ) from error
        store.set_timeout(LONGEST_WAIT)  # NCCL meets there at its first use

    def warn(self, message: str) -> None:
        """The first process shows it. Another's goes there with whatever is gathered next."""
        if self.rank:
            self._held.append(message)
        else:
            self._show_once([message])

    def all_gather(self, own: Sequence[T]) -> list[T]:
        text = json.dumps([self._take_held(), list(own)])
        content = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
        sizes = [int(size) for size in self._from_all(torch.tensor([len(content)]))]
        padded = torch.nn.functional.pad(content, (0, max(sizes) - len(content)), value=ord(" "))
        parts = [json.loads(part.numpy().tobytes()) for part in self._from_all(padded)]
        if not self.rank:
            self._show_once([message for messages, _ in parts for message in messages])
        return [item for _, items in parts for item in items]

    def add_up(self, own: Tensor) -> None:
        with self._naming_a_loss():
            distributed.all_reduce(own)

    def _from_all(self, own: Tensor) -> list[Tensor]:
        parts = [own.clone() for _ in range(self.count)]
        with self._naming_a_loss():
            distributed.all_gather(parts, own)
        return parts

    @contextmanager
    def _naming_a_loss(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            self._watch.stop_if_one_is_gone(SECONDS_FOR_NEWS)
            raise

    def _take_held(self) -> list[str]:
        return [self._held.popleft() for _ in range(len(self._held))]  # other threads may add

    def _show_once(self, messages: Sequence[str]) -> None:
        for message in messages:
            if message not in self._shown:
                self._shown.add(message)
                self._show(message)


def _why(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        is_ctrl_c = error.code == 128 + signal.SIGINT
        return "it was interrupted." if is_ctrl_c else f"its exit code is {error.code}."
    return str(error) if isinstance(error, TellapartError) else repr(error)
