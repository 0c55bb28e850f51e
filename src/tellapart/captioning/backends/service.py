"""One job with a served model: its name in the cache, its cost, and what it left unanswered."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

from tellapart.captioning.backends.chat import Question
from tellapart.captioning.backends.connection import connect
from tellapart.captioning.backends.endpoint import Endpoint
from tellapart.captioning.backends.replies import IMAGES_PER_LOT, Replies
from tellapart.captioning.backends.screen import Screen
from tellapart.captioning.backends.served import Function, FunctionServer, ServedModel
from tellapart.captioning.folder import Folder
from tellapart.captioning.options import CONCURRENCY, MAX_SIDE, CaptionOptions
from tellapart.core import progress
from tellapart.core.errors import ModelError, name_some, warn
from tellapart.core.storage import cache_folder, write_text

TIMEOUT = 600  # seconds


@dataclass(frozen=True)
class _Answers(Replies):
    """Keeps the answers as they leave the cache, so that old ones are warned of too."""

    given: dict[Question, float] = field(default_factory=dict)

    def answer(self, questions: Iterable[Question]) -> dict[Question, float]:
        self.given.update(odds := super().answer(questions))
        return odds


@dataclass
class Service:
    server: Endpoint | FunctionServer
    model: str | Function
    options: CaptionOptions
    name: str | None = None  # a function has nothing by which a cache could know it
    fault: ModelError | None = None  # why the server is of no use, beyond what is in the cache
    answers: dict[Question, float] = field(default_factory=dict)
    failed: Mapping[str, str] = field(default_factory=dict)

    def replies(self, folder: Folder, work: Mapping[str, int]) -> Replies:
        """``work`` is the number of requests that each image to be done is expected to take."""

        @cache
        def before_sending() -> None:
            if self.fault:
                raise self.fault
            if isinstance(self.server, Endpoint):
                new = [i for i in work if refresh or replies.is_new(i)] or list(work)
                progress.note(
                    f"Expecting about {_counted(sum(work[image] for image in new), 'request')} "
                    f"for {_counted(len(new), 'image')}, {at_once} at a time, "
                    f"to {self.server.address}."
                    + " Questions take about ten more an image."
                    * is_checker
                )

        max_side, refresh = self.options.max_side or MAX_SIDE, self.options.refresh
        is_checker = self.options.checker == self.model
        at_once = self.options.concurrency or (CONCURRENCY if self.name else 1)
        screen, self.failed = cache(lambda: Screen(folder)), folder.failures
        model = ServedModel(
            self.server, folder.paths, max_side, at_once, before_sending, screen, folder.failures
        )
        name, lot = self.name and f"{self.name} {max_side}", max(IMAGES_PER_LOT, 4 * at_once)
        replies = _Answers(model, name, folder.features.keys, lot, refresh, given=self.answers)
        return replies


@contextmanager
def service(model: str | Function, options: CaptionOptions) -> Iterator[Service]:
    if callable(model):
        yield (opened := Service(FunctionServer(model), model, options))
    else:
        with _served(model, options) as opened:
            yield opened
    unanswered = {one.image for one, odds in opened.answers.items() if not odds}
    if images := sorted(unanswered - set(opened.failed)):
        warn(f"The model said neither yes nor no of {name_some(images)}, which is no evidence.")


@contextmanager
def _served(model: str, options: CaptionOptions) -> Iterator[Service]:
    """The server is tried before the images are read, which can take minutes."""
    with connect(options.endpoint or "", options.timeout or TIMEOUT) as connection:
        endpoint, fault = Endpoint(connection, model, options.request or {}), None
        last_seen = cache_folder() / "servers" / _digest(endpoint.name)
        try:
            write_text(last_seen, name := _digest(endpoint.name + endpoint.begin()))
        except ModelError as error:
            fault = error
            if not (last_seen.exists() and (name := last_seen.read_text())):
                raise
        trials = endpoint.used["requests"]
        try:
            yield Service(endpoint, model, options, name, fault)
        finally:
            has_sent = endpoint.used["requests"] > trials
            progress.note(_cost(endpoint.used) if has_sent else "Sent none of your pictures.")


def _digest(text: str) -> str:
    """An address's query may hold a key, which is not to be stored."""
    return hashlib.sha256(text.encode()).hexdigest()


def _cost(used: Mapping[str, int]) -> str:
    sent = f"Sent {_counted(used['requests'], 'request')}"
    if not used["read"] + used["written"]:
        return f"{sent}. The server did not count their tokens."
    return f"{sent}, which took {used['read']:,} tokens in and {used['written']:,} out."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
