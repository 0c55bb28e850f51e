"""One job with a served model: what it will cost, what it did cost, and which images failed."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from tellapart.captioning.backends.replies import IMAGES_PER_LOT, Replies
from tellapart.captioning.backends.served import Function, FunctionServer, ServedModel, Server
from tellapart.captioning.folder import Folder
from tellapart.captioning.options import CONCURRENCY, MAX_SIDE, CaptionOptions
from tellapart.core import progress
from tellapart.core.storage import cache_folder, write_text

if TYPE_CHECKING:
    from tellapart.captioning.backends.endpoint import Endpoint


@dataclass(frozen=True)
class Service:
    server: Server
    endpoint: "Endpoint | None"  # a function has none, and nothing by which a cache could know it
    model: str | Function
    options: CaptionOptions

    def replies(self, folder: Folder, work: Mapping[str, int]) -> Replies:
        """``work`` is the number of requests that each image to be done is expected to take."""

        @cache
        def before_the_first_request() -> None:
            if self.endpoint:
                self.endpoint.begin()
                new = [image for image in work if replies.is_new(image)] or list(work)
                progress.note(
                    f"Expecting about {_counted(sum(work[image] for image in new), 'request')} "
                    f"for {_counted(len(new), 'image')}, {self.server.concurrency} at a time, "
                    f"to {self.endpoint.address}."
                )

        keys, max_side = folder.features.keys, self.options.max_side or MAX_SIDE
        model = ServedModel(
            self.server, folder.paths, keys, max_side, before_the_first_request, folder.failures
        )
        name = f"{self.endpoint.name} {max_side}" if self.endpoint else None
        lot = max(IMAGES_PER_LOT, 4 * self.server.concurrency)
        replies = Replies(model, name, keys, lot, self.options.refresh)
        return replies


@contextmanager
def service(model: str | Function, options: CaptionOptions) -> Iterator[Service]:
    if callable(model):
        yield Service(FunctionServer(model, options.concurrency or 1), None, model, options)
        return
    from tellapart.captioning.backends.endpoint import Endpoint

    assert options.endpoint is not None
    endpoint = Endpoint(
        options.endpoint, model, options.concurrency or CONCURRENCY, options.timeout
    )
    # A new server is tried before the images are read, which can take minutes. One that has
    # worked is tried only once something must be sent.
    has_worked = cache_folder() / "servers" / hashlib.sha256(endpoint.name.encode()).hexdigest()
    with closing(endpoint):
        if not has_worked.exists():
            endpoint.begin()
            write_text(has_worked, "")
        try:
            yield Service(endpoint, endpoint, model, options)
        except BaseException:
            if endpoint.used["read"]:
                progress.note(_cost(endpoint.used))
            raise
        progress.note(_cost(endpoint.used))


def _cost(used: Mapping[str, int]) -> str:
    if not used["requests"]:
        return "Sent no requests: every answer was in the cache."
    sent = f"Sent {_counted(used['requests'], 'request')}"
    if not used["read"] + used["written"]:
        return f"{sent}. The server did not count their tokens."
    return f"{sent}, which took {used['read']:,} tokens in and {used['written']:,} out."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
