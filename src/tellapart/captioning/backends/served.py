"""A model that takes a picture and a prompt, and gives text: behind a server, or a function."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from PIL import Image

from tellapart.captioning.backends.chat import Question, Request
from tellapart.core.errors import DataError
from tellapart.data.images import load_image
from tellapart.text.sentences import has_whole_sentence
from tellapart.text.wrappers import without_reasoning, without_wrappers

ANSWER_TOKENS = 8
SECOND_TRY = 4  # times the tokens, for a reply that broke off before it had said anything whole
SURE = 20.0  # the log-odds of a bare "yes", and the most that probabilities give
PICTURES_KEPT = 32

_REFUSAL = re.compile(
    r"[\s*]*(?:(?:i['’]m |i am )?sorry[,.!]|i apologi[sz]e|as an ai\b|(?:unfortunately, )?"
    r"i(?: can['’]t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able))\b)",
    re.IGNORECASE,
)
_VERDICT = re.compile(r"[\W_]*(?:answer\W+)?(yes|no)(?![^\W_])", re.IGNORECASE)

Function = Callable[[Image.Image, str], str]
Asked = TypeVar("Asked", Request, Question)
Said = TypeVar("Said", list[str], float)
T = TypeVar("T")
U = TypeVar("U")


class Reply(NamedTuple):
    text: str  # with no reasoning
    is_cut_off: bool = False
    first_word: Sequence[tuple[str, float]] = ()  # the likeliest tokens, with log-probabilities


class NoReplyError(Exception):
    """One request came to nothing. The message says why."""


class Server(Protocol):
    @property
    def concurrency(self) -> int: ...

    def reply(
        self, picture: Image.Image, prompt: str, max_tokens: int, seed: int | None, odds: bool
    ) -> Reply:
        """Without a ``seed``, the likeliest reply."""

    def check(self) -> None:
        """After a failure: raises `ModelError` if no other picture would fare better."""


@dataclass(frozen=True)
class FunctionServer:
    function: Function
    concurrency: int

    def reply(
        self, picture: Image.Image, prompt: str, max_tokens: int, seed: int | None, odds: bool
    ) -> Reply:
        try:
            text: object = self.function(picture.copy(), prompt)
        except Exception as error:
            raise NoReplyError(f"the function raised {type(error).__name__}: {error}") from error
        if not isinstance(text, str):
            raise NoReplyError(f"the function returned {type(text).__name__}, not text")
        return Reply(prose_of(text))

    def check(self) -> None:
        pass


@dataclass
class ServedModel:
    """An image on which a request fails gets no further requests, and the others go on."""

    server: Server
    paths: Mapping[str, Path]
    keys: Mapping[str, str]
    max_side: int
    before_sending: Callable[[], None]
    failed: dict[str, str] = field(default_factory=dict)  # why, by image

    answers = True

    def __post_init__(self) -> None:
        self._picture = lru_cache(PICTURES_KEPT)(self._load)

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, list[str]]]:
        return self._each(requests, lambda request: [self._written(request)])

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        return self._each(questions, self._answered)

    def _each(
        self, asked: Sequence[Asked], work: Callable[[Asked], Said]
    ) -> Iterator[dict[Asked, Said]]:
        def attempt(one: Asked) -> tuple[Asked, Said | Exception | None]:
            try:
                return one, None if one.image in self.failed else work(one)
            except (NoReplyError, DataError) as error:
                return one, error

        # An image's requests stay together, as a server may keep what it read of the picture.
        if not (waiting := sorted(one for one in asked if one.image not in self.failed)):
            return
        self.before_sending()
        for one, said in _side_by_side(attempt, waiting, self.server.concurrency):
            if isinstance(said, Exception) and one.image not in self.failed:
                self.server.check()
                self.failed[one.image] = str(said)
            elif isinstance(said, list | float):
                yield {one: said}

    def _written(self, request: Request) -> str:
        prompt, seed = request.prompt, request.seed(self.keys) % 2**31 if request.draw else None
        for tokens in request.max_tokens, SECOND_TRY * request.max_tokens:
            reply = self.server.reply(self._picture(request.image), prompt, tokens, seed, False)
            if is_whole := not reply.is_cut_off or has_whole_sentence(reply.text):
                break
        if not is_whole:
            fault = "the reply was cut off"
        elif not any(map(str.isalnum, reply.text)):
            fault = "the reply was empty"
        elif _REFUSAL.match(reply.text):
            fault = "the model refused"
        else:
            return reply.text
        raise NoReplyError(fault)

    def _answered(self, question: Question) -> float:
        picture, prompt = self._picture(question.image), f"{question.text} Answer yes or no."
        reply = self.server.reply(picture, prompt, ANSWER_TOKENS, None, True)
        if not reply.text:
            raise NoReplyError(f"an answer was {'cut off' if reply.is_cut_off else 'empty'}")
        if not (verdict := _VERDICT.match(reply.text)):
            return 0.0
        odds = yes_log_odds(reply.first_word)
        return odds if odds is not None else SURE if verdict[1].lower() == "yes" else -SURE

    def _load(self, image: str) -> Image.Image:
        picture = load_image(self.paths[image])
        picture.thumbnail((self.max_side, self.max_side))
        return Image.frombytes("RGB", picture.size, picture.tobytes())  # the pixels and no more


def prose_of(text: str) -> str:
    return without_wrappers(without_reasoning(text)).strip()


def yes_log_odds(tokens: Sequence[tuple[str, float]]) -> float | None:
    """A word that is not among the likeliest tokens is given the most that it could have."""
    shares = [(token.strip(" \n*▁Ġ").lower(), math.exp(min(log, 0))) for token, log in tokens]
    yes, no = (sum(share for token, share in shares if token == word) for word in ("yes", "no"))
    if not (yes or no):
        return None
    unlisted = min(min(share for _, share in shares), 1 - sum(share for _, share in shares))
    unlisted = max(unlisted, math.exp(-SURE))
    return min(max(math.log(yes or unlisted) - math.log(no or unlisted), -SURE), SURE)


def _side_by_side(work: Callable[[T], U], items: Sequence[T], most: int) -> Iterator[U]:
    if most == 1:  # a user's function may not bear another thread
        yield from map(work, items)
    else:
        with ThreadPool(min(most, len(items))) as pool:  # unlike an executor, it lets Ctrl-C end
            yield from pool.imap_unordered(work, items)
