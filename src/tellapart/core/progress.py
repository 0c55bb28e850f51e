"""Progress reports. The library is silent until a caller installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol

Advance = Callable[[int], None]


class Display(Protocol):
    def task(self, title: str, total: int, done: int) -> AbstractContextManager[Advance]: ...

    def note(self, message: str) -> None: ...


_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(title: str, total: int, done: int = 0) -> Iterator[Advance]:
    """Announce work of ``total`` units; call the yielded function with each amount finished."""
    display = _display.get()
    if display is None:
        yield lambda _amount: None
    else:
        with display.task(title, total, done) as advance:
            yield advance


def note(message: str) -> None:
    display = _display.get()
    if display is not None:
        display.note(message)
