"""How the processes find each other, and the network interface that joins their machines."""

import os
import secrets
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TYPE_CHECKING

from tellapart.core.errors import ConfigError, cause_of, name_some
from tellapart.models.lifelines import Line

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Store

SECONDS_TO_MEET = 600  # as long as torchrun waits for its machines
SECONDS_TO_GREET = 60
INVITATION = "tellapart/invitation"
SIOCGIFADDR = 0x8915


@dataclass(frozen=True)
class Meeting:
    lines: list[Line]  # the first process has one to each other process, and they to the first
    address: str  # at which the other machines reach this one
    token: str  # new at each start, whereas a launcher's store outlives a restart


def machine_at(address: str) -> str:
    """Containers often share a name."""
    return f"{socket.gethostname()} ({address})"


def meet(store: "Store", rank: int, count: int) -> Meeting:
    try:
        return _visit(store, rank) if rank else _host(store, count)
    except (OSError, RuntimeError) as error:
        raise ConfigError(
            f"Process {rank} on {socket.gethostname()} cannot meet the others at "
            f"{os.environ['MASTER_ADDR']}: {cause_of(error)}. The machine with --node-rank 0 "
            "must have that address, and no firewall may stand between the machines."
        ) from error


def _host(store: "Store", count: int) -> Meeting:
    token, has_both = secrets.token_hex(16), socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if has_both else socket.AF_INET
    lines: dict[int, Line] = {}
    addresses, deadline = [], time.monotonic() + SECONDS_TO_MEET
    with socket.create_server(
        ("", 0), family=family, backlog=count, dualstack_ipv6=has_both
    ) as door:
        store.set(INVITATION, f"{door.getsockname()[1]} {token}")
        door.settimeout(1)
        while (absent := set(range(1, count)) - set(lines)) and time.monotonic() < deadline:
            with suppress(OSError, TypeError, ValueError):  # nobody yet, or a stranger
                line = Line(door.accept()[0])
                line.connection.settimeout(SECONDS_TO_GREET)
                if (greeting := line.receive()).get("token") == token:
                    lines[greeting["rank"]] = line
                    addresses.append(greeting["reached"])
    store.delete_key(INVITATION)
    if absent:
        raise TimeoutError(f"process {name_some(sorted(absent))} did not come")
    # This machine's own name may lead to its loopback, so it learns its address from the others.
    address = min(addresses, key=_is_loopback)
    _welcome(list(lines.values()), address)
    return Meeting(list(lines.values()), address, token)


def _visit(store: "Store", rank: int) -> Meeting:
    port, token = store.get(INVITATION).decode().split()
    line = Line(socket.create_connection((os.environ["MASTER_ADDR"], int(port)), SECONDS_TO_GREET))
    line.connection.settimeout(SECONDS_TO_MEET)
    line.send(token=token, rank=rank, reached=line.connection.getpeername()[0])
    welcome, own = line.receive(), line.connection.getsockname()[0]
    address = welcome["address"] if _is_loopback(own) else own
    line.peer = f"process 0 on {welcome['machine']}"
    line.send(peer=f"process {rank} on {machine_at(address)}")
    return Meeting([line], address, token)


def _welcome(lines: list[Line], address: str) -> None:
    for line in lines:
        line.send(address=address, machine=machine_at(address))
    for line in lines:
        line.peer = line.receive()["peer"]


def _is_loopback(address: str) -> bool:
    return ip_address(address).is_loopback


def interface_with(address: str) -> str | None:
    """Known only on Linux, for IPv4."""
    if sys.platform != "linux":
        return None
    import fcntl

    wanted = ip_address("127.0.0.1" if _is_loopback(address) else address).packed
    with socket.socket() as asking:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # it has no address
                request = os.fsencode(name).ljust(40, b"\0")  # a struct ifreq
                if fcntl.ioctl(asking, SIOCGIFADDR, request)[20:24] == wanted:
                    return name
    return None
