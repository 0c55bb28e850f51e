"""How the Penn Treebank spells brackets, quotes, currencies and fractions."""

import re
import unicodedata

_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_ROUND_BRACKETS = str.maketrans({bracket: _BRACKETS[bracket] for bracket in "()"})
_QUOTES = str.maketrans(
    dict.fromkeys("\x91‘‛‹", "`")
    | dict.fromkeys("\x92’›", "'")
    | dict.fromkeys("\x93“«", "``")
    | dict.fromkeys("\x94”»", "''")
)
_CURRENCIES = {"¢": "cents", "£": "#"} | dict.fromkeys("\x80¤₠€", "$")


def as_written(token: str) -> str:
    return token


def nothing(_token: str) -> str:
    return ""


def without_soft_hyphens(token: str) -> str:
    return token.replace("\xad", "")


def in_two(word: str) -> str:
    return f"{word[:3]} {word[3:]}"


def bracket(token: str) -> str:
    return _BRACKETS[token]


def round_brackets(token: str) -> str:
    return token.translate(_ROUND_BRACKETS)


def quotes(token: str) -> str:
    return token.replace("&apos;", "'").replace("&quot;", "''").translate(_QUOTES)


def ampersands(token: str) -> str:
    return re.sub("(?i)&amp;", "&", token)


def angle(token: str) -> str:
    return "<" if token.lower() == "&lt;" else ">"


def currency(sign: str) -> str:
    return _CURRENCIES.get(sign, sign)


def fraction(sign: str) -> str:
    """Halves, thirds and quarters are written out; fifths, sixths and eighths are not."""
    return unicodedata.normalize("NFKC", sign).replace("⁄", "/") if sign in "¼½¾⅓⅔" else sign


def hyphens(run: str) -> str:
    """Up to four make a dash; a longer rule stays as it is."""
    return "--" if len(run) <= 4 else run
