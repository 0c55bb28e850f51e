"""Captions in any language and script. Only punctuation decides here, and no rule of English."""

import re
import unicodedata
from itertools import pairwise

# Full stops, question marks and exclamation marks that serve no other purpose, unlike ".".
STOPS = "。！？｡।॥؟۔։።፧။។"
_CLOSING = "\"”“'’»«)）」』"
_END = re.compile(rf"[{STOPS}]+[{_CLOSING}]*|[.!?]+[{_CLOSING}]*(?=\s+(\S))")
_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」|『[^『』]*』')
_PREAMBLE = re.compile(r"\A[^\n]*[:：][ *]*\n")  # "Here is the translation:"
_CLAUSE_MARKS = ",;:،؛"
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_ONLY_ENGLISH = re.compile(r"\b(?:[Tt]he|with)\b|^An? .* (?:on|in|of|at|is|and) (?:an?|its) ")
LONGEST_ABBREVIATION = 3


def first_sentences(reply: str, count: int) -> str:
    """A reply's first sentences, less a preamble, quotes around it all, and later paragraphs."""
    lines = _PREAMBLE.sub("", reply.strip()).strip().split("\n\n")[0]
    text = re.sub(r"[ \x00-\x1f\x7f-\x9f]+", " ", lines).strip(" *")
    text = text[1:-1].strip() if _QUOTED.fullmatch(text) else text
    return "".join(_pieces(text)[:count])


def split_sentences(text: str) -> list[str]:
    return [piece.strip() for piece in _pieces(text) if any(map(str.isalnum, piece))]


def _pieces(text: str) -> list[str]:
    quoted = [range(one.start(), one.end()) for one in _QUOTED.finditer(text)]
    ends = [
        end.end()
        for end in _END.finditer(text)
        if _ends_a_sentence(end) and not any(end.start() in span for span in quoted)
    ]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


def within(text: str, max_words: int) -> str:
    """Cut after a clause, or else a word. A script with no spaces has no words to count."""
    words = text.split(" ")
    if len(words) <= max_words or is_unspaced(text):
        return text
    whole = [
        place
        for place in range(max_words // 2, max_words)
        if words[place][-1] in f"{_CLAUSE_MARKS}{STOPS}.!?"
    ]
    kept = " ".join(words[: whole[-1] + 1 if whole else max_words]).rstrip(_CLAUSE_MARKS + " ")
    return kept + (text[-1] if text[-1] in STOPS + "." and kept[-1] not in STOPS + ".!?" else "")


def capitalized(text: str) -> str:
    return text[:1].title() + text[1:]  # upper() would give Georgian a capital that it does not use


def full_stop(text: str) -> str:
    """Scripts with no spaces have a stop of their own, or none."""
    return "" if is_unspaced(text) else "."


def is_unspaced(text: str) -> bool:
    scripts = [unicodedata.name(letter, "") for letter in text if letter.isalpha()]
    return 4 * sum(script.startswith(_UNSPACED) for script in scripts) > len(scripts)


def is_still_english(translation: str, english: str) -> bool:
    """Whether it mostly has the words of its source, or else those that only English has."""
    text = _QUOTED.sub("", translation)
    if any(letter.isalpha() and not letter.isascii() for letter in text):
        return False
    words, source = (re.findall(r"[a-z]+", one.lower()) for one in (text, english))
    shared = sum(word in source for word in words)
    return 3 * shared > 2 * len(words) or _ONLY_ENGLISH.search(text) is not None


def _ends_a_sentence(end: re.Match[str]) -> bool:
    """In doubt it does not: "z. B.", "3. Stock" and "ул. Ленина" go on."""
    if end[1] is None:
        return True
    word = re.split(r"[\s.]", end.string[: end.start()])[-1]
    is_short = len(word) <= LONGEST_ABBREVIATION and (word.lower() != word.upper() or len(word) < 2)
    return not (end[1].islower() or (end[0][0] == "." and (is_short or word[-1].isdigit())))
