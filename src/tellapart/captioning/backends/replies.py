"""The cache of what a model wrote and answered, so that nothing is asked twice."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from tellapart.captioning.backends.chat import ChatModel, Question, Request
from tellapart.core.errors import DataError, warn
from tellapart.core.formats import REPLIES
from tellapart.core.storage import cache_folder
from tellapart.models import distributed

T = TypeVar("T")
Asked = TypeVar("Asked", Request, Question)
Reply = TypeVar("Reply", str, float)

# On a CPU, few enough for a local model to keep them and their look-alikes in mind.
IMAGES_PER_PASS, IMAGES_PER_GPU_PASS = 24, 192


@dataclass(frozen=True)
class Replies:
    """A model behind its cache, which has a file for each picture.

    Of several processes, each does the work of its own pictures, and all get all replies.
    What the model leaves out reads as no text, or as even odds, and is asked again next time.
    """

    model: ChatModel
    weights: str | None  # names the model in the cache. Without a name, nothing goes to disk
    keys: Mapping[str, str]  # each image's hash
    is_on_gpu: bool = False
    _in_memory: dict[str, dict[str, Any]] = field(default_factory=dict)

    def write(self, requests: Iterable[Request]) -> dict[Request, str]:
        return self._replies(list(dict.fromkeys(requests)), self.model.write, "")

    def answer(self, questions: Iterable[Question]) -> dict[Question, float]:
        return self._replies(list(dict.fromkeys(questions)), self.model.answer, 0.0)

    def passes(self, items: Sequence[T], times: int = 1) -> list[Sequence[T]]:
        """One item an image, in lots that fill the batches of every process."""
        own = IMAGES_PER_GPU_PASS if self.is_on_gpu else IMAGES_PER_PASS
        size = times * sum(
            distributed.all_gather([own])
        )  # the same for all, whatever their devices
        return [items[start : start + size] for start in range(0, len(items), size)]

    def is_new(self, image: str) -> bool:
        return not self._path(image).exists()

    def _replies(
        self,
        asked: Sequence[Asked],
        work: Callable[[Sequence[Asked]], Iterator[Mapping[Asked, Reply]]],
        blank: Reply,
    ) -> dict[Asked, Reply]:
        own = {row: one for row, one in enumerate(asked) if self._is_own(one.image)}
        known = {image: self._read(image) for image in {one.image for one in own.values()}}
        if missing := [one for one in own.values() if _entry(one) not in known[one.image]]:
            with distributed.alone():
                for done in work(missing):
                    for one, reply in done.items():
                        known[one.image][_entry(one)] = reply
                    for image in {one.image for one in done if self.weights}:
                        REPLIES.write(self._path(image), {"replies": known[image]})
        found = [(row, known[one.image].get(_entry(one), blank)) for row, one in own.items()]
        return {asked[row]: reply for row, reply in sorted(distributed.all_gather(found))}

    def _is_own(self, image: str) -> bool:
        return int(self.keys[image][:8], 16) % distributed.count() == distributed.rank()

    def _path(self, image: str) -> Path:
        name = hashlib.sha256(f"{self.weights} {self.keys[image]}".encode()).hexdigest()[:32]
        return cache_folder() / "replies" / name[:2] / f"v{REPLIES.version}-{name}.json"

    def _read(self, image: str) -> dict[str, Any]:
        if self.weights is None:
            return self._in_memory.setdefault(image, {})
        if not (path := self._path(image)).exists():
            return {}
        try:
            return dict(REPLIES.read(path)["replies"])
        except DataError:
            warn(f"The cache file {path} is damaged; its image will be captioned again.")
            return {}


def _entry(asked: Request | Question) -> str:
    return json.dumps(asked[1:])
