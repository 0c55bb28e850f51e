"""Between text and a captioner's tokens. Weights and rewards are defined on words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Protocol

from tellapart.text.tokenizer import tokenize
from tellapart.text.vocabulary import END, FIRST_WORD, Vocabulary

_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,;:!?](?: |$)|'s\b)")
_OPENING = {"-lrb- ": "(", "-lsb- ": "[", "-lcb- ": "{"}
_CLOSING = {" -rrb-": ")", " -rsb-": "]", " -rcb-": "}"}
_SPACE_BEFORE_CLITIC = re.compile(r"(?<=[a-z]) (?=(?:'s|'re|'ve|'ll|'d|'m|n't)(?: |$))")


class Codec(Protocol):
    def encode(self, text: str, limit: int) -> list[int]:
        """Tokens and then END, cut at ``limit``."""

    def decode(self, tokens: Sequence[int]) -> str:
        """The text before the first END."""

    def words(self, tokens: Sequence[int]) -> list[str]:
        """That text as scoring would split it."""

    def places(self, tokens: Sequence[int]) -> list[int]:
        """Each token's place in ``words``. END and punctuation get the place after the last."""


@dataclass(frozen=True)
class WordCodec:
    vocabulary: Vocabulary

    def encode(self, text: str, limit: int) -> list[int]:
        return self.vocabulary.encode(tokenize(text), limit)

    def decode(self, tokens: Sequence[int]) -> str:
        return detokenize(self.words(tokens))

    def words(self, tokens: Sequence[int]) -> list[str]:
        return self.vocabulary.decode(tokens)

    def places(self, tokens: Sequence[int]) -> list[int]:
        count = len(self.words(tokens))
        return [min(place, count) for place in range(len(tokens))]


@dataclass(frozen=True)
class SubwordCodec:
    """A transformers tokenizer, its ids moved up by FIRST_WORD to leave END where it is."""

    tokenizer: Any
    lead: str  # what the chat template puts between the prompt and the answer

    def encode(self, text: str, limit: int) -> list[int]:
        # Flickr's captions end in " .", which a model should not learn.
        text = self.lead + _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(text.split()))
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return [*(id + FIRST_WORD for id in ids), END][:limit]

    def decode(self, tokens: Sequence[int]) -> str:
        ids = [token - FIRST_WORD for token in takewhile(lambda token: token != END, tokens)]
        return str(self.tokenizer.decode(ids, skip_special_tokens=True)).strip()

    def words(self, tokens: Sequence[int]) -> list[str]:
        return tokenize(self.decode(tokens))

    def places(self, tokens: Sequence[int]) -> list[int]:
        count, places = len(self.words(tokens)), []
        before: list[str] = []
        for length in range(1, len(tokens) + 1):
            so_far = self.words(tokens[:length])
            places.append(min(len(so_far), count) - 1 if so_far and so_far != before else count)
            before = so_far
        return places


def detokenize(words: Sequence[str]) -> str:
    text = _SPACE_BEFORE_CLITIC.sub("", " ".join(words))
    for token, bracket in (_OPENING | _CLOSING).items():
        text = text.replace(token, bracket)
    return text
