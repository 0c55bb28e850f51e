"""Checks captions in the background: the one on the screen first, then all that lack a verdict."""

import ctypes
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from tellapart.web.review.editing import Review
from tellapart.web.review.notes import Note

Check = Callable[[str, str, Mapping[str, str]], Note]  # of an image, a text, and all captions

SECONDS_IDLE, SECONDS_TO_STOP = 0.2, 10


class Checking(threading.Thread):
    def __init__(self, review: Review, load: Callable[[], Check] | None) -> None:
        super().__init__(daemon=True)
        self.review, self.load = review, load
        self.status = "loading" if load else "off"  # then "ready", or "off" with a failure
        self.failure: str | None = None
        self.on_screen: tuple[str, str] | None = None
        self.failed: set[str] = set()

    def run(self) -> None:
        with suppress(SystemExit):
            if self.load:
                self._work(self.load)

    def _work(self, load: Callable[[], Check]) -> None:
        try:
            check, self.status = load(), "ready"
        except Exception as error:  # whatever it is, the page must say so and go on
            self.status, self.failure = "off", str(error) or type(error).__name__
            return
        review, seen, due = self.review, 0, self.review.images[::-1]
        while True:
            time.sleep(0 if due else SECONDS_IDLE)
            due += (changed := review.changed[seen:])
            seen += len(changed)
            if self.on_screen:
                self._check(check, *self.on_screen)
            if due and review.state(image := due.pop()) != "approved":
                self._check(check, image, review.captions[image])

    def stop(self) -> None:
        """Interrupts the models, since a process aborts if it ends with a thread inside torch."""
        if self.ident and self.is_alive():
            interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
            interrupt(ctypes.c_ulong(self.ident), ctypes.py_object(SystemExit))
            self.join(SECONDS_TO_STOP)

    def _check(self, check: Check, image: str, text: str) -> None:
        note = self.review.notes.get(image, {})
        is_known = any(one["text"] == text for one in note.get("verdicts", ()))
        if is_known or (note and not text) or image in self.failed:
            return
        try:
            self.review.add_note(image, check(image, text, self.review.captions))
        except Exception:  # one damaged picture must not stop the others
            self.failed.add(image)
