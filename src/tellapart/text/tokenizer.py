"""The Penn Treebank tokenization that captioning papers score with, without Java."""

import re
from collections.abc import Iterable

TOKENIZER_NAME = "ptb"

_TOKEN = re.compile(
    r"\bcan(?=not\b)|[^\W_]+(?=n't\b)|n't\b|'(?:s|m|d|re|ve|ll)\b|\d+(?:[.,:]\d+)+"
    r"|[^\W_]+(?:[-/_][^\W_]+)*|[^\s.,:;?!'\"`-]"
)
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_UNSPACED_RUN = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{6}"


def tokenize(text: str) -> list[str]:
    """Split a caption into lower-case words and drop its punctuation, as pycocoevalcap does."""
    return [_BRACKETS.get(token, token) for token in _TOKEN.findall(text.lower())]


def tokenize_all(texts: Iterable[str]) -> list[list[str]]:
    return [tokenize(text) for text in texts]


def looks_unsegmented(text: str) -> bool:
    """Whether the text is in a script that leaves no spaces between words, and has none."""
    return not text.isascii() and re.search(_UNSPACED_RUN, text) is not None
