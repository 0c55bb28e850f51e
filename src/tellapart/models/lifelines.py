"""A TCP connection from each process to the first, by which all learn that one is gone.

The kernels test an idle connection by themselves. A process may therefore be busy for hours, even
without letting another thread run, and only a dead machine or a cut link falls silent.
"""

import json
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

SILENT_SECONDS = 30
PROBES = 5
# A process that says why it leaves often has company, as after Ctrl-C, and saving takes time.
SECONDS_TO_FOLLOW = 30
LONGEST_MESSAGE = 2**20


class Line:
    """Carries a greeting and a farewell. Anything between would suspend the kernel's probes."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.peer = "another process"
        self._reader = connection.makefile("rb")
        interval = max(1, SILENT_SECONDS // (PROBES + 1))
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "darwin":
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPALIVE, interval)
        else:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, interval)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, interval)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, PROBES)

    def send(self, **message: object) -> None:
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> dict[str, Any]:
        if not (text := self._reader.readline(LONGEST_MESSAGE)).endswith(b"\n"):
            raise ConnectionResetError("the connection was closed")
        return dict(json.loads(text))


class Watch:
    """Calls ``stop``, which must end this process, once another is gone.

    It calls from a thread of its own: the main one may be deep in a collective that never returns.
    """

    def __init__(self, lines: Sequence[Line], stop: Callable[[str], object]) -> None:
        self._lines, self._stop = lines, stop
        self._cause: str | None = None
        self._has_cause = threading.Event()
        self._has_left = False
        self._turn = threading.RLock()
        for line in lines:
            line.connection.settimeout(None)
            threading.Thread(target=self._watch, args=[line], daemon=True).start()

    def leave(self, cause: str | None = None) -> None:
        """Tell the others that this process ends: with its work done, or for this cause."""
        with self._turn:
            self._has_left = True
            self._tell(cause, can_wait=True)

    def stop_if_one_is_gone(self, patience: float) -> None:
        if self._has_cause.wait(patience):
            with self._turn:
                if not self._has_left:
                    self._stop(str(self._cause))

    def _watch(self, line: Line) -> None:
        cause, can_wait = _farewell(line)
        if cause is None:
            return
        with self._turn:
            if self._cause is None:  # later ones only follow from it
                self._cause = cause
                self._tell(cause, can_wait)
                self._has_cause.set()
        if can_wait:
            time.sleep(SECONDS_TO_FOLLOW)
        self.stop_if_one_is_gone(0)

    def _tell(self, cause: str | None, can_wait: bool) -> None:
        for line in self._lines:
            with suppress(OSError):
                line.send(cause=cause, can_wait=can_wait)


def _farewell(line: Line) -> tuple[str | None, bool]:
    try:
        message = line.receive()
    except ConnectionError:
        return f"Lost {line.peer}: it was killed, or has crashed.", False
    except OSError:
        silence = f"its machine has not answered for {SILENT_SECONDS} seconds"
        return f"Lost {line.peer}: {silence}, so it is down or its link is cut.", False
    return message["cause"], message["can_wait"]
