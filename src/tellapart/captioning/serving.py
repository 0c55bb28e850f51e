"""One job with a served model: what it will cost, what it did cost, and which images failed."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.backends.served import Function, FunctionServer, ServedModel, Server
from tellapart.captioning.options import CONCURRENCY, MAX_SIDE, CaptionOptions
from tellapart.captioning.verdicts import Captions
from tellapart.core import progress
from tellapart.core.errors import ModelError, name_some, warn
from tellapart.core.storage import cache_folder, write_text
from tellapart.models import distributed

if TYPE_CHECKING:
    from tellapart.captioning.backends.endpoint import Endpoint

# Requests an image. docs/served.md says where the first comes from.
CHECKED, CHECKED_IN_DETAIL, AUDITED = 16, 30, 4


@dataclass(frozen=True)
class Service:
    server: Server
    endpoint: "Endpoint | None"  # a function has none, and nothing by which a cache could know it
    max_side: int

    def replies(
        self, paths: Mapping[str, Path], keys: Mapping[str, str], work: Mapping[str, int]
    ) -> tuple[Replies, ServedModel]:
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

        model = ServedModel(self.server, paths, keys, self.max_side, before_the_first_request)
        name = f"{self.endpoint.name} {self.max_side}" if self.endpoint else None
        replies = Replies(model, name, keys)
        return replies, model


@contextmanager
def service(model: str | Function, options: CaptionOptions) -> Iterator[Service]:
    max_side = options.max_side or MAX_SIDE
    if callable(model):
        yield Service(FunctionServer(model, options.concurrency or 1), None, max_side)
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
            yield Service(endpoint, endpoint, max_side)
        except BaseException:
            if endpoint.used["read"]:
                progress.note(_cost(endpoint.used))
            raise
        progress.note(_cost(endpoint.used))


def requests_an_image(options: CaptionOptions) -> int:
    checked, plain = (CHECKED_IN_DETAIL, 2) if options.style == "detailed" else (CHECKED, 1)
    return (plain if options.distinct == 0 else checked) + bool(options.other_language)


def less_failures(
    captions: Captions, model: ServedModel, firsts: Mapping[str, str], kept: Collection[str]
) -> Captions:
    """``firsts`` has the image that was sent for a copy; ``kept`` captions needed no request."""
    failed = dict(distributed.all_gather(list(model.failed.items())))
    sent = {image: firsts.get(image, image) for image in captions if image not in kept}
    lost = {image: failed[first] for image, first in sent.items() if first in failed}
    causes: dict[str, list[str]] = {}
    for image, cause in lost.items():
        causes.setdefault(cause, []).append(image)
    lines = [f"{name_some(images, len(images))}: {cause}" for cause, images in causes.items()]
    if lost and len(lost) == len(captions):
        cause, images = next(iter(causes.items()))
        raise ModelError(f"The model failed on every image. {name_some(images)}: {cause}.")
    for line in lines:
        warn(f"Skipped {line}.")
    if evasive := [image for image in captions if image in model.evasive and image not in lost]:
        warn(
            f"Some answers about {name_some(evasive)} were neither yes nor no, "
            "so those claims stand unchecked."
        )
    model.evasive.clear()
    left = Captions({image: text for image, text in captions.items() if image not in lost})
    left.candidates = {image: captions.candidates[image] for image in left}
    left.verdicts = {image: captions.verdicts[image] for image in left}
    return left


def _cost(used: Mapping[str, int]) -> str:
    if not used["requests"]:
        return "Sent no requests: every answer was in the cache."
    sent = f"Sent {_counted(used['requests'], 'request')}"
    if not used["read"] + used["written"]:
        return f"{sent}. The server did not count their tokens."
    return f"{sent}, which took {used['read']:,} tokens in and {used['written']:,} out."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
