"""Tokens back to text that reads normally and tokenizes to the same tokens."""

import re
from collections.abc import Sequence

_OPENING = {"-lrb- ": "(", "-lsb- ": "[", "-lcb- ": "{"}
_CLOSING = {" -rrb-": ")", " -rsb-": "]", " -rcb-": "}"}
_SPACE_BEFORE_CLITIC = re.compile(r"(?<=[a-z]) (?=(?:'s|'re|'ve|'ll|'d|'m|n't)(?: |$))")


def detokenize(words: Sequence[str]) -> str:
    text = _SPACE_BEFORE_CLITIC.sub("", " ".join(words))
    for token, bracket in (_OPENING | _CLOSING).items():
        text = text.replace(token, bracket)
    return text
