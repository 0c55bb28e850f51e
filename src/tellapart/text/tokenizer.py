"""Split a caption into the words that pycocoevalcap scores, without Java.

Four general rules do nearly all of it. Where they differ from what pycocoevalcap's tokenizer gives
for COCO's captions, `pieces.json` has its answer: benchmarks/quality/tokenizer_table.py makes it.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from unicodedata import category

TOKENIZER_NAME = "ptb"
UNSPACED_NAME = "ptb+characters"
TABLE = Path(__file__).with_name("pieces.json")

Rule = Callable[[str], Iterable[str]]

_WORD_OR_SIGN = re.compile("[LN](?:[LNM]|-[LN]|(?<=N).N)*|.")
_THAI = "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"  # with Lao, Burmese and Khmer
_HAN_AND_KANA = (
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af"
)
_UNSPACED = f"[{_HAN_AND_KANA}{_THAI}]"


@lru_cache(maxsize=1 << 14)
def _kind(character: str) -> str:
    """Its Unicode class: L for a letter, M for a letter's mark, N for a digit, S for a symbol."""
    return "-" if character in "-/.'" else category(character)[0]


def lower_case(piece: str) -> list[str]:
    """Letters become lower case, and apostrophes straight."""
    return [piece.lower().replace("’", "'")]


def signs(piece: str) -> list[str]:
    """Each sign is cut off, unless it joins two digits, or is a - / . or ' that joins two words."""
    kinds = "".join(map(_kind, piece))
    return [piece[found.start() : found.end()] for found in _WORD_OR_SIGN.finditer(kinds)]


def possessive(piece: str) -> list[str]:
    """A final 's is a word of its own."""
    return [piece[:-2], "'s"] if piece.endswith("'s") and piece != "'s" else [piece]


def punctuation(piece: str) -> list[str]:
    """What has no letter, digit or symbol is dropped."""
    return [] if {"L", "N", "S"}.isdisjoint(map(_kind, piece)) else [piece]


RULES = (lower_case, signs, possessive, punctuation)


def split(piece: str, rules: Sequence[Rule], table: Mapping[str, str]) -> list[str]:
    """The words in text without spaces. The table is asked first, and again after each rule."""
    if piece in table:
        return table[piece].split()
    if not rules or (piece.isalpha() and piece.islower()):
        return [piece]
    words = []
    for part in rules[0](piece):
        words += split(part, rules[1:], table)
    return words


@cache
def _table() -> dict[str, str]:
    return dict(json.loads(TABLE.read_bytes())["pieces"])


@lru_cache(maxsize=1 << 17)
def _words_in(piece: str) -> tuple[str, ...]:
    return tuple(split(piece, RULES, _table()))


def tokenize(text: str) -> list[str]:
    """The words that pycocoevalcap would score: lower case, and without punctuation."""
    words: list[str] = []
    for piece in text.split():
        words += _words_in(piece)
    return words


def tokenize_all(texts: Iterable[str]) -> list[list[str]]:
    return list(map(tokenize, texts))


def tokenize_unspaced(text: str) -> list[str]:
    """As `tokenize`, with each Chinese, Japanese or Thai character a word."""
    parts = enumerate(re.split(f"({_UNSPACED})", text))
    return list(chain.from_iterable([part] if n % 2 else tokenize(part) for n, part in parts))


def is_unspaced(texts: Iterable[str]) -> bool:
    """Whether their Chinese, Japanese or Thai has too few spaces to be split into words already."""
    if not (text := "\n".join(text for text in texts if not text.isascii())):
        return False
    # A word has about two Chinese or Japanese characters, or five Thai ones.
    words = re.subn(f"[{_HAN_AND_KANA}]", "", text)[1] / 2 + re.subn(f"[{_THAI}]", "", text)[1] / 5
    return words > 2.5 * re.subn(f"{_UNSPACED} +(?={_UNSPACED})", "", text)[1]


def tokenizer_for(*sources: Iterable[str]) -> Callable[[str], list[str]]:
    """One way to split all of these, so that their words can match."""
    return tokenize_unspaced if any(map(is_unspaced, sources)) else tokenize
