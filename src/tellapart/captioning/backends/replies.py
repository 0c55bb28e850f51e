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
from tellapart.models.decoding.sampling import check_finite

T = TypeVar("T")
Asked = TypeVar("Asked", Request, Question)
Reply = TypeVar("Reply", list[str], float)

IMAGES_PER_LOT = 8  # their samples fill a CPU's batch, and progress shows soon


@dataclass(frozen=True)
class Replies:
    """A model behind its cache, which has a file for each picture.

    Of several processes, each does the work of its own pictures, and all get all replies.
    What the model leaves out reads as no text, or as even odds, and is asked again next time.
    """

    model: ChatModel
    weights: str | None  # names the model in the cache. Without a name, nothing goes to disk
    keys: Mapping[str, str]  # each image's hash
    lot: int = IMAGES_PER_LOT  # the images that keep one process busy
    refresh: bool = False  # ask again for what an earlier job stored
    _in_memory: dict[str, dict[str, Any]] = field(default_factory=dict)

    def write(self, requests: Iterable[Request]) -> dict[Request, list[str]]:
        return self._replies(list(dict.fromkeys(requests)), self.model.write, [])

    def answer(self, questions: Iterable[Question]) -> dict[Question, float]:
        return self._replies(list(dict.fromkeys(questions)), self._finite_answers, 0.0)

    def lots(self, items: Sequence[T]) -> list[Sequence[T]]:
        """One item an image, in lots that fill the batches of every process."""
        size = sum(distributed.all_gather([self.lot]))  # the same for all, whatever their devices
        return [items[start : start + size] for start in range(0, len(items), size)]

    def met(self, images: Iterable[str]) -> list[str]:
        """Those that the model has worked on before, as the first process sees it."""
        return distributed.all_gather(
            [i for i in images if distributed.is_first() and not self.is_new(i)]
        )

    def is_new(self, image: str) -> bool:
        return not self._path(image).exists()

    def _finite_answers(self, questions: Sequence[Question]) -> Iterator[Mapping[Question, float]]:
        for answers in self.model.answer(questions):
            check_finite(list(answers.values()))
            yield answers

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
        if self.weights is None or self.refresh:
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
