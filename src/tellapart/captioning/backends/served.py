"""A model that takes a picture and a prompt, and gives text: behind a server, or a function."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from PIL import Image

from tellapart.captioning.backends.chat import Question, Request
from tellapart.captioning.backends.passages import ITEM, passages
from tellapart.captioning.backends.screen import Screen
from tellapart.core.errors import DataError
from tellapart.data.images import load_image
from tellapart.text.languages import split_sentences
from tellapart.text.sentences import has_whole_sentence, sentences, whole_sentences
from tellapart.text.wrappers import without_reasoning, without_wrappers

FEWEST_TOKENS = 16  # OpenRouter takes no lower limit
ROOM_TO_CHAT = 112  # tokens, for what a model says before its caption
MOST_CHARACTERS, MOST_SENTENCES = 8000, 40  # that are read of a reply
SURE = 20.0  # the log-odds of a bare "yes", and the most that probabilities give
PICTURES_KEPT = 32

# "No image was attached" is no answer.
_VERDICT = re.compile(r"[\W_]*(?:answer\W+)?(yes(?![^\W_]| or)|no(?! ?[^\W_]))", re.IGNORECASE)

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
    def reply(
        self, picture: Image.Image, prompt: str, max_tokens: int, texts: int, odds: bool
    ) -> Reply:
        """The likeliest reply: as JSON with so many ``texts``, if any and if the server can."""

    def check(self) -> None:
        """After a failure: raises `ModelError` if no other picture would fare better."""


@dataclass(frozen=True)
class FunctionServer:
    function: Function

    def reply(
        self, picture: Image.Image, prompt: str, max_tokens: int, texts: int, odds: bool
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
    max_side: int
    concurrency: int
    before_sending: Callable[[], None]
    screen: Callable[[], Screen]  # opened once something is to be written
    failed: dict[str, str] = field(default_factory=dict)  # why, by image

    answers = True

    def __post_init__(self) -> None:
        self._picture = lru_cache(PICTURES_KEPT)(self._load)

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, list[str]]]:
        return self._each(requests, partial(self._written, self.screen()))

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
        for one, said in _side_by_side(attempt, waiting, self.concurrency):
            if isinstance(said, Exception) and one.image not in self.failed:
                self.server.check()
                self.failed[one.image] = str(said)
            elif isinstance(said, list | float):
                yield {one: said}

    def _written(self, screen: Screen, request: Request) -> list[str]:
        prompt, count = request.prompt, request.candidates
        prompt += f" Give {count} different versions, one to a line." if count > 1 else ""
        tokens = count * request.max_tokens + ROOM_TO_CHAT
        for texts in count, 0:
            reply = self.server.reply(self._picture(request.image), prompt, tokens, texts, False)
            if found := captions_in(reply, request, partial(screen.describes, request.image)):
                return screen.of_the_whole(request.image, found)
            if not (reply.is_cut_off and reply.text.startswith("{")):
                break  # held to a schema, a small model may loop where it otherwise would not
        if not (said := " ".join(passages(reply.text[:MOST_CHARACTERS]))) or reply.is_cut_off:
            raise NoReplyError(f"the reply was {'cut off' if reply.is_cut_off else 'empty'}")
        raise NoReplyError(f"the reply was no caption ({said[:60]!r})")

    def _answered(self, question: Question) -> float:
        picture, prompt = self._picture(question.image), f"{question.text} Answer yes or no."
        reply = self.server.reply(picture, prompt, FEWEST_TOKENS, 0, True)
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


def captions_in(reply: Reply, request: Request, describes: Callable[[str], bool]) -> list[str]:
    """The first description on each line, or for a longer text or a translation, all of them."""
    lines = passages(reply.text[:MOST_CHARACTERS])
    is_cut_off = reply.is_cut_off or len(reply.text) > MOST_CHARACTERS
    if lines and is_cut_off and has_whole_sentence(last := lines.pop()):
        lines.append(" ".join(whole_sentences(last)))
    split, left = sentences if request.describes else split_sentences, MOST_SENTENCES
    found: list[str] = []
    for line in lines:
        said = split(line.removeprefix(ITEM))[:left]
        left -= len(said)
        good = filter(describes, (_unannounced(sentence, describes) for sentence in said))
        if request.one_sentence:
            found += islice(good, len(found) < request.candidates)
        elif text := " ".join(good):
            found.append(ITEM * line.startswith(ITEM) + text)
    return found if request.one_sentence or not found else ["\n".join(found)]


def _unannounced(sentence: str, describes: Callable[[str], bool]) -> str:
    """Of "Caption: A mug." the mug is left, and of "A sign that reads: Stop." everything."""
    head, *rest = re.split(r": +|：", sentence, maxsplit=1)
    return rest[0] if rest and not describes(head) else sentence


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
