"""Finds the sentences of a reply, and tells a well-formed one. It rewrites none."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import groupby, pairwise

from tellapart.text.function_words import FUNCTION_WORDS, UNFINISHED
from tellapart.text.languages import STOPS, capitalized, full_stop

_PICTURE = ("image", "picture", "photo", "photograph")
# A caption with one of these as its first, second or third word talks about the picture.
LEAD_IN_WORDS = (
    (*_PICTURE, "in", "on", "at", "from", "this", "these", "it", "there", "here", "we", "i"),
    _PICTURE,
    _PICTURE,
)
FRAMING = frozenset({*_PICTURE, "see", "seen", "show", "shows", "shown", "depicts", "visible"})
_ABOUT_THE_PICTURE = re.compile(
    rf"\b(?:this|the) (?:\w+ )?(?:{'|'.join(_PICTURE)})s?\b|\b(?:we|i|you) (?:can )?see\b", re.I
)
_PREAMBLE = re.compile(r"\s*(?:[^\n.]*:[ *]*\n\s*)?(?:(?:\d\.|[-*•])(?: |$))?")  # "Sure:\n1. "
_ABBREVIATION = (
    r"(?<!\b(?:St|Mt|Mr|Ms|Dr|No|vs))(?<!\bMrs)(?<!\.[A-Za-z])"
    r"(?!(?<= [A-Z])\. (?!(?:A|An|The|It|In|There|This|He|She|They)\b))"  # an initial
)
_SENTENCE_END = re.compile(rf"""(?:{_ABBREVIATION}\.|[!?])["”')]?(?=\s)|[{STOPS}]|(?=\n)""")
_PLAIN_END = re.compile(r" [a-z]{2,}\.$")
_CLAUSE_START = re.compile(
    r"[,;:]| (?=(?:and|but|with|while|which|that|who|as|in|on|at|near|against|under) )"
)
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_CLOSED = re.compile(rf"""[.!?{STOPS}]["”')]?$""")
_MARKUP = re.compile(r"\n\s*(?:[*#•-]|\d+\.)")
WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
FEWEST_WORDS = 3


def words_of(text: str) -> list[str]:
    return WORD.findall(text.casefold())


def content_words(text: str) -> frozenset[str]:
    return frozenset(words_of(text)) - FUNCTION_WORDS


def content_spans(text: str, but: Collection[str] = ()) -> list[tuple[int, int]]:
    """Where each stretch of content words starts and ends, as "black and white dog" does."""
    spans: list[tuple[int, int]] = []
    for word in WORD.finditer(text):
        if (said := word[0].casefold()) not in FUNCTION_WORDS and said not in but:
            goes_on = spans and text[spans[-1][1] : word.start()] in (" ", " and ")
            spans.append((spans.pop()[0] if goes_on else word.start(), word.end()))
    return spans


def has_whole_sentence(text: str) -> bool:
    """Some full stops count only once something follows them, since "3." may become "3.5"."""
    if _PLAIN_END.search(text) and not len(re.findall('["“”(]', text)) % 2:
        text += " "
    return _SENTENCE_END.search(_PREAMBLE.sub("", text, count=1)) is not None


def first_sentence(text: str, name: str = "") -> str:
    """On one line, with a capital and a full stop. Empty if the text has no word.

    No sentence ends inside ``name``, such as "U.S. Polo Assn. shirt", and its letters stay.
    """
    text = _PREAMBLE.sub("", text, count=1).strip()
    sentence = _BLANKS.sub(" ", text[: next(_ends(text, name), None)]).strip()
    if sentence.startswith(('"', "“")) and len(re.findall('["“”]', sentence.rstrip('"”'))) == 1:
        sentence = sentence.strip('"“”')
    finished = _finished(sentence)
    return name[0] + finished[1:] if name and finished and sentence.startswith(name) else finished


def sentences(text: str, name: str = "") -> list[str]:
    """Each as `first_sentence` gives it, the last also if it has no full stop."""
    pieces = (text[start:end] for start, end in pairwise([0, *_ends(text, name), len(text)]))
    return [sentence for piece in pieces if (sentence := first_sentence(piece, name))]


def _ends(text: str, name: str) -> Iterator[int]:
    masked = text.replace(name, "x" * len(name)) if name else text
    return (end.end() for end in _SENTENCE_END.finditer(masked))


def whole_sentences(text: str) -> list[str]:
    """Of a long reply: its prose, up to where it broke off or turned to headings and lists."""
    prose = _MARKUP.split(_PREAMBLE.sub("", text, count=1))[0].strip()
    found = sentences(prose)
    return found if _CLOSED.search(prose) else found[:-1] or found


def has_lead_in(sentence: str) -> bool:
    opens = any(word in own for word, own in zip(words_of(sentence), LEAD_IN_WORDS, strict=False))
    return opens or speaks_of_the_picture(sentence)


def speaks_of_the_picture(sentence: str) -> bool:
    return _ABOUT_THE_PICTURE.search(sentence) is not None


def reads_well(sentence: str) -> bool:
    """False for a stutter, a loose end or an open quotation."""
    words = words_of(sentence)
    is_whole = bool(words) and words[-1] not in UNFINISHED and sentence.count('"') % 2 == 0
    return is_whole and not stutters(sentence)


def is_a_list(sentence: str) -> bool:
    """Keywords, with no word of grammar among them."""
    words = words_of(sentence)
    return FUNCTION_WORDS.isdisjoint(words) and (len(words) > FEWEST_WORDS or "," in sentence)


def stutters(sentence: str) -> bool:
    """Whether it says a word twice running, or the same thing twice as if it were new."""
    words = words_of(sentence)
    if any(a == b for a, b in pairwise(word for word in words if word != "and")):
        return True
    things = [tuple(run) for is_link, run in groupby(words, _links_things) if not is_link]
    return len(set(things)) < len(things)


def _links_things(word: str) -> bool:
    """As in "a cup of tea | standing on a | tray"."""
    return word.endswith("ing") or (word in FUNCTION_WORDS and word != "of")


def shortened(sentence: str, fits: Callable[[str], bool]) -> str:
    """The last resort: cut before a clause, or else a word, and never after one such as "the"."""
    words = sentence.split()
    clauses = [sentence[: start.start()].split() for start in _CLAUSE_START.finditer(sentence)]
    heads = [head for head in clauses[::-1] if len(head) >= FEWEST_WORDS]
    heads += [words[:count] for count in range(len(words) - 1, 0, -1)]
    cuts = filter(None, (_finished(_without_loose_end(head)) for head in heads))
    last = _finished(next(iter(WORD.findall(sentence)), ""))
    return next(filter(fits, [sentence, *cuts]), last)


def _without_loose_end(words: list[str]) -> str:
    while len(words) > 1 and words[-1].lower().strip(",;:") in FUNCTION_WORDS:
        words = words[:-1]
    return " ".join(words)


def _finished(sentence: str) -> str:
    sentence = sentence.strip(" ,;:-–—")
    if not any(map(str.isalnum, sentence)):
        return ""
    return capitalized(sentence) + ("" if _CLOSED.search(sentence) else full_stop(sentence))
