"""Finds lists of keywords, which a model of pictures takes for good captions.

A sentence ties the things that it names together with verbs and prepositions. A list has only
commas, "and", or one preposition again and again.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, takewhile

from tellapart.text import word_classes as english
from tellapart.text.phrases import Phrase, phrases
from tellapart.text.sentences import sentences

MOST_UNTIED = 4  # words, as in "a brick church clock tower" or "meat, rice, beans and corn"
MOST_IN_A_ROW = 2  # phrases that start alike, as in "a man in a hat in a car"
MOST_WITHOUT_GRAMMAR = 6  # words on end, as in "a little blond girl wearing pink pyjamas"

_TYING = english.GRAMMAR - english.PLACING_VERBS
_GRAMMAR = _TYING | english.NUMBERS
_NO_KEYWORDS = (
    english.GRAMMAR
    | english.ADVERBS
    | english.POSITIONS
    | english.MEASURES
    | english.NUMBERS
    | english.COLOURS
    | english.SHADES
    | english.SIZES
)
_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")


def listed_words(text: str) -> int:
    """How many of its words no English grammar ties to the rest."""
    parts = sentences(text)
    return sum(_listed_in(sentence, stands_alone=len(parts) == 1) for sentence in parts)


def _listed_in(sentence: str, stands_alone: bool) -> int:
    chain, words = phrases(sentence), _WORD.findall(sentence.lower())
    if _TYING.isdisjoint(words) and english.NUMBERS.isdisjoint(words[:1]):  # but "Two dogs run"
        return len(words)
    stretches = _between_ties(chain)
    is_a_name = stands_alone and len(chain) <= 2  # "A red mug" is a caption
    if len(stretches) == 1 and not is_a_name:
        return _keywords(words)
    tail = takewhile(_is_tacked_on, map(_WORD.findall, sentence.lower().split(",")[:0:-1]))
    runs = (list(run) for link, run in groupby(chain, lambda one: one.link) if link != (",",))
    bare = (len(list(run)) for ties, run in groupby(words, _GRAMMAR.__contains__) if not ties)
    return max(
        sum(size for size in bare if size > MOST_WITHOUT_GRAMMAR),
        sum(max(0, size - MOST_UNTIED) for size in stretches),
        sum(word not in _GRAMMAR for piece in tail for word in piece),
        sum(_keywords(phrase.words) for run in runs for phrase in run[MOST_IN_A_ROW:]),
    )


def _between_ties(chain: Sequence[Phrase]) -> list[int]:
    """The number of keywords from each tie to the next."""
    sizes = [0]
    for phrase in chain:
        for word in phrase.words:
            if (word == "of" or word in phrase.link) and word.lower() not in english.CONJUNCTIONS:
                sizes.append(0)
            else:
                sizes[-1] += _keywords([word])
    return sizes


def _is_tacked_on(piece: Sequence[str]) -> bool:
    """As in "a dog on a lawn, frisbee, summer". A sentence's own list ends with "and"."""
    rest = piece[1:] if english.DETERMINERS.intersection(piece[:1]) else piece
    return _GRAMMAR.isdisjoint(rest)


def _keywords(words: Iterable[str]) -> int:
    return sum(word not in _NO_KEYWORDS for word in _WORD.findall(" ".join(words).lower()))
