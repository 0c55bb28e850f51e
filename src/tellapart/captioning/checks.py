"""Puts each sentence, whole, to the model that wrote it and to an independent checker."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tellapart.captioning.backends.chat import Question
from tellapart.captioning.backends.replies import Replies
from tellapart.text.sentences import content_spans, sentences, words_of

MOST_ODDS = 8.0  # a server's bare "yes" counts for no more than a small model's surest
FEWEST_WORDS = 6  # the calibration saw next to nothing shorter, so a tag counts as so many
USUAL_WORDS = 10
MOST_BEGINNINGS = 40  # asked of one sentence, to find where its odds fall

About = tuple[str, str]  # an image, and a sentence or a tag


class Calibration(NamedTuple):
    """A logistic regression on whether a sentence is wholly true. docs/results.md has its data."""

    bias: float
    checker: float  # for its log-odds of yes
    writer: float
    length: float  # for the logarithm of the number of words


WITH_WRITER = Calibration(3.64, 0.30, 0.14, -2.04)
CHECKER_ALONE = Calibration(4.24, 0.34, 0.0, -2.14)


@dataclass(frozen=True)
class Checker:
    checker: Replies
    writer: Replies | None = None
    known: Mapping[str, str] = field(default_factory=dict)  # the user's words, which are not asked

    def logits(self, asked: Iterable[About]) -> dict[About, float]:
        """The calibrated log-odds that each is true."""
        put = self._as_put(asked)
        second = _odds(self.checker, put)
        first = _odds(self.writer, put) if self.writer else dict.fromkeys(put, 0.0)
        words = {about: len(text.split()) for about, text in put.items()}
        return {about: calibrated(second[about], first[about], words[about]) for about in put}

    def second_opinion(self, asked: Iterable[About]) -> dict[About, float]:
        """The checker's own log-odds, which cost far less than the writer's."""
        return _odds(self.checker, self._as_put(asked))

    def _as_put(self, asked: Iterable[About]) -> dict[About, str]:
        """No picture shows a title, so a sentence that goes on from one is asked without it."""
        put = {}
        for image, text in asked:
            title = self.known.get(image, "").rstrip(".")
            goes_on = title and text.startswith(f"{title} ")
            put[image, text] = f"something{text[len(title) :]}" if goes_on else text
        return put

    def statements(self, image: str, caption: str) -> list[str]:
        """Its sentences, or its tags."""
        known = self.known.get(image, "")
        for lead in (f"{known.rstrip('.')}. ", f"{known}, ") if known else ():
            caption = caption.removeprefix(lead)
        pieces = [piece.strip() for piece in caption.split(",") if piece.strip()]
        is_tags = not caption.rstrip().endswith(".") and len(caption.split()) <= 3 * len(pieces)
        return pieces if is_tags else sentences(caption, known.rstrip("."))

    def weakest_words(self, doubtful: Sequence[About]) -> dict[About, str]:
        """The words with which the checker's odds fall most, as the sentence is said bit by bit."""
        given = {image: words_of(self.known.get(image, "")) for image, _ in doubtful}
        spans = {(i, text): content_spans(text, given[i])[:MOST_BEGINNINGS] for i, text in doubtful}
        odds = self.second_opinion(
            (image, text[:end]) for (image, text), own in spans.items() for _, end in own
        )
        found = {}
        for (image, text), own in spans.items():
            path = [odds[image, text[:end]] for _, end in own]
            # The first words fall from what a plainly true beginning gets.
            falls = [a - b for a, b in zip([MOST_ODDS / 2, *path], path, strict=False)]
            start, end = own[falls.index(max(falls))] if own else (0, len(text))
            found[image, text] = text[start:end]
        return found


def calibrated(checker: float, writer: float = 0.0, words: int = USUAL_WORDS) -> float:
    """Odds of exactly 0 are no evidence: the model was not asked, or said neither yes nor no."""
    weights = WITH_WRITER if writer else CHECKER_ALONE
    length = weights.length * math.log(max(words, FEWEST_WORDS))
    return weights.bias + weights.checker * checker + weights.writer * writer + length


def probability(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def question(statement: str) -> str:
    is_a_name = statement[1:2].isupper()
    said = statement if is_a_name else statement[:1].lower() + statement[1:]
    return f"Does this photo show {said.rstrip('.!?')}?"


def _odds(replies: Replies, put: Mapping[About, str]) -> dict[About, float]:
    questions = {about: Question(about[0], question(text)) for about, text in put.items()}
    odds = replies.answer(questions.values())
    return {about: min(max(odds[one], -MOST_ODDS), MOST_ODDS) for about, one in questions.items()}
