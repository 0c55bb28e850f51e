"""A local model that reads each image once, for all that it then writes and answers."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

import torch

from tellapart.captioning.backends.chat import MIN_P, Question, Request
from tellapart.captioning.backends.vision import Tower
from tellapart.core.config import PROMPT
from tellapart.models.batches import Job
from tellapart.models.decoding.sampling import Draft, Written, finished
from tellapart.models.pretrained.language import VisionLanguageModel
from tellapart.models.pretrained.reading import ImageCache, Reader, Tokens, Tree
from tellapart.text.sentences import has_whole_sentence
from tellapart.text.vocabulary import FIRST_WORD

WRITING = Job("writing", on_cpu=64, on_gpu=384)  # replies
ANSWERING = Job("answering", on_cpu=8, on_gpu=128)  # images, each with its questions
QUESTIONS_PER_ROW = 64
MOST_PADDING = 12  # tokens in a row on a CPU, which pays for each as for a real one


class _Asking(NamedTuple):
    image: str
    tokens: Tokens
    request: Request
    opening: Tokens


class _Questions(NamedTuple):
    image: str
    tokens: Tokens
    questions: Sequence[Question]
    tree: Tree


Row = TypeVar("Row", _Asking, _Questions)
Done = TypeVar("Done")


@dataclass
class PrefixCachedModel:
    pretrained: VisionLanguageModel
    tower: Tower
    keys: Mapping[str, str]
    prompt: str = PROMPT

    answers = True

    def __post_init__(self) -> None:
        self._kept: OrderedDict[str, ImageCache] = OrderedDict()

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, list[str]]]:
        with self.pretrained.source.running():
            rows = [self._asking(request) for request in requests]
        return self._in_batches(WRITING, rows, self._written)

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        rows = []
        with self.pretrained.source.running():
            for image, group in groupby(sorted(questions), attrgetter("image")):
                own = list(group)
                for start in range(0, len(own), QUESTIONS_PER_ROW):
                    some = own[start : start + QUESTIONS_PER_ROW]
                    tree = self._reader.question_tree([question.text for question in some])
                    rows.append(_Questions(image, tree.tokens, some, tree))
        return self._in_batches(ANSWERING, rows, self._answered)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.pretrained, self.prompt)

    def _asking(self, request: Request) -> _Asking:
        codec = self._reader.codec
        opening = codec.encode(request.opening, request.max_tokens)[:-1] if request.opening else []
        return _Asking(
            request.image, self._reader.asking(request.prompt, opening), request, opening
        )

    def _in_batches(
        self, job: Job, rows: Sequence[Row], work: Callable[[Sequence[Row]], Done]
    ) -> Iterator[Done]:
        def guarded(batch: Sequence[Row]) -> Done:
            with self.pretrained.source.running():
                return work(batch)

        self.tower.prepare(row.image for row in rows)
        for alike in self._of_like_lengths(rows):
            yield from self.pretrained.batcher.run(
                job, alike, guarded, attrgetter("image"), self._reader.bytes_seen
            )

    def _of_like_lengths(self, rows: Sequence[Row]) -> list[list[Row]]:
        groups: list[list[Row]] = []
        most = MOST_PADDING if self.pretrained.device.type == "cpu" else torch.inf
        for row in sorted(rows, key=lambda row: len(row.tokens)):
            if not groups or len(row.tokens) - len(groups[-1][0].tokens) > most:
                groups.append([])
            groups[-1].append(row)
        return groups

    def _seen(self, images: Sequence[str]) -> list[ImageCache]:
        """The latest are kept, in twice the room of a batch: most are soon asked about again."""
        found = {image: self._kept.pop(image, ()) for image in dict.fromkeys(images)}
        most = 2 * self.pretrained.batcher.room // self._reader.bytes_seen
        while len(self._kept) > max(most - len(found), 0):
            self._kept.popitem(last=False)
        if new := [image for image, seen in found.items() if not seen]:
            found.update(zip(new, self._reader.see(self.tower.embeddings(new)), strict=True))
        self._kept.update(found)
        return [found[image] for image in images]

    def _written(self, batch: Sequence[_Asking]) -> dict[Request, list[str]]:
        """Samples of one prompt share its reading."""
        asked = {key: row for row, key in enumerate(dict.fromkeys(one[:2] for one in batch))}
        images, prompts = zip(*asked, strict=True)
        replying = self._reader.start(self._seen(images), prompts)
        drafts = [self._draft(one, asked[one[:2]]) for one in batch]
        barred = [[token + FIRST_WORD for token in own] for own in self.pretrained.lead_ins]
        stops = [token + FIRST_WORD for token in self.pretrained.single_tokens(["."])]
        written = finished(replying, drafts, barred, stops)
        return {one.request: self._texts(one, own) for one, own in zip(batch, written, strict=True)}

    def _texts(self, asking: _Asking, written: Written) -> list[str]:
        """The reply, and then the shorter sentences that the model nearly wrote."""
        decode, (tokens, endings) = self._reader.codec.decode, written
        shorter = [f"{decode(tokens[:end])}." for end in endings[::-1] if end > len(asking.opening)]
        return [decode(tokens), *(shorter if asking.request.one_sentence else ())]

    def _draft(self, asking: _Asking, row: int) -> Draft:
        request, decode = asking.request, self._reader.codec.decode
        return Draft(
            row,
            asking.opening,
            request.max_tokens,
            request.seed(self.keys),
            MIN_P if request.draw else 1.0,
            lambda tokens: (
                request.one_sentence and has_whole_sentence(decode(tokens[len(asking.opening) :]))
            ),
            request.describes and not request.opening,
        )

    def _answered(self, batch: Sequence[_Questions]) -> dict[Question, float]:
        seen = self._seen([row.image for row in batch])
        odds = self._reader.yes_log_odds(seen, [row.tree for row in batch]).tolist()
        return dict(zip((one for row in batch for one in row.questions), odds, strict=True))
