"""Checks captions in the background: the one on the screen first, then all that lack a verdict."""

import threading
from collections.abc import Callable, Mapping

from tellapart.web.review.editing import Review
from tellapart.web.review.notes import Note

Check = Callable[[str, str, Mapping[str, str]], Note]  # of an image, a text, and all captions

SECONDS_IDLE = 0.2


class Checking(threading.Thread):
    def __init__(self, review: Review, load: Callable[[], Check] | None) -> None:
        super().__init__(daemon=True)
        self.review, self.load = review, load
        self.status = "loading" if load else "off"  # then "ready", or "off" with a failure
        self.failure: str | None = None
        self.on_screen: tuple[str, str] | None = None
        self.stopped = threading.Event()
        self.failed: set[str] = set()

    def run(self) -> None:
        if not self.load:
            return
        try:
            check, self.status = self.load(), "ready"
        except Exception as error:  # whatever it is, the page must say so and go on
            self.status, self.failure = "off", str(error) or type(error).__name__
            return
        review, seen, due = self.review, 0, self.review.images[::-1]
        while not self.stopped.wait(0 if due else SECONDS_IDLE):
            due += (changed := review.changed[seen:])
            seen += len(changed)
            if self.on_screen:
                self._check(check, *self.on_screen)
            if due:
                self._check(check, due[-1], review.captions[due.pop()])

    def _check(self, check: Check, image: str, text: str) -> None:
        note = self.review.notes.get(image, {})
        is_known = any(one["text"] == text for one in note.get("verdicts", ()))
        if is_known or (note and not text) or image in self.failed:
            return
        try:
            self.review.add_note(image, check(image, text, self.review.captions))
        except Exception:  # one damaged picture must not stop the others
            self.failed.add(image)
