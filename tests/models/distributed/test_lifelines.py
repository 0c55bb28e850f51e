"""Three processes' watches, in one process and on loopback."""

import socket
from contextlib import suppress
from queue import Queue

import pytest

from tellapart.models import lifelines
from tellapart.models.lifelines import Line, Watch

PATIENCE = 120


@pytest.fixture
def star():
    """The first's lines to processes 1 and 2, and theirs to the first."""
    with socket.create_server(("127.0.0.1", 0)) as door:
        pairs = [
            (Line(socket.create_connection(door.getsockname())), Line(door.accept()[0]))
            for _ in range(2)
        ]
    theirs, firsts = zip(*pairs, strict=True)
    for rank, line in enumerate(firsts, 1):
        line.peer = f"process {rank}"
    yield firsts, theirs
    for line in firsts:
        with suppress(OSError):
            line.connection.shutdown(socket.SHUT_RDWR)  # ends the watching threads


def test_the_first_passes_on_which_process_died(star):
    (firsts, (one, two)), stops = star, Queue()
    Watch(firsts, stops.put), Watch([two], stops.put)
    one.connection.shutdown(socket.SHUT_RDWR)
    for _ in range(2):
        assert stops.get(timeout=PATIENCE).startswith("Lost process 1: it was killed")


def test_a_process_that_is_done_is_not_missed(star, monkeypatch):
    monkeypatch.setattr(lifelines, "SECONDS_TO_FOLLOW", 0.5)
    (firsts, (one, two)), stops = star, Queue()
    Watch([one], print).leave()
    one.connection.shutdown(socket.SHUT_WR)
    Watch(firsts, stops.put)
    Watch([two], print).leave("Out of memory.")
    assert stops.get(timeout=PATIENCE) == "Out of memory."
