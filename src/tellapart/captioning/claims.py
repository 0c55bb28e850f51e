"""The short claims that a caption makes, each of which can be put as a question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from tellapart.text import word_classes as english
from tellapart.text.phrases import (
    Phrase,
    head_of,
    joined,
    less_measure,
    phrases,
    with_fitting_article,
)
from tellapart.text.sentences import sentences

_PLACES = english.PREPOSITIONS - {"with", "without", "for", "like", "about"}
_ARTICLE = re.compile(r"^(?:an?|the|some) ")


class Kind(Enum):
    OBJECT = "object"
    COLOUR = "colour"
    COUNT = "count"
    ACTION = "action"
    PLACE = "place"
    TEXT = "text"
    SENTENCE = "sentence"


@dataclass(frozen=True)
class Claim:
    text: str  # a noun phrase, such as "a red bow" or "a dog catching a ball"
    kind: Kind
    is_plural: bool = False
    is_subject: bool = False

    @property
    def question(self) -> str:
        if self.kind is Kind.SENTENCE:
            return f"{self.text} Is that true?"
        quality, _, noun = str(self).rpartition(" ")
        if quality and noun in english.GROUNDS and self.kind is not Kind.ACTION:
            return f"Is the {noun} {quality}?"
        return f"{'Are' if self.is_plural else 'Is'} there {self.text}?"

    @property
    def words(self) -> frozenset[str]:
        return content_words(self.text)

    def __str__(self) -> str:
        return _ARTICLE.sub("", self.text)


@dataclass(frozen=True)
class Wording:
    """A caption, with the claims that it makes."""

    text: str
    claims: tuple[Claim, ...]

    @classmethod
    def of(cls, text: str) -> "Wording":
        found = (claim for one in sentences(text) for _, claim in claims_in(phrases(one)))
        return cls(text, tuple({claim.text: claim for claim in found}.values()))

    @property
    def words(self) -> frozenset[str]:
        return content_words(self.text)


def content_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.casefold())) - english.GRAMMAR


def claims_in(chain: Sequence[Phrase]) -> Iterator[tuple[int, Claim]]:
    """Each claim, with the place of the phrase that makes it."""
    for place, phrase in enumerate(chain):
        if _is_a_quality(phrase):  # "The mug | is red"
            actor = _actor(chain, place)
            kind = Kind.COLOUR if english.COLOURS.intersection(phrase.thing) else Kind.OBJECT
            text = joined([*actor, "that", phrase.link[-1], *phrase.thing])
            yield place, Claim(text, kind, english.is_plural(actor[-1]))
            continue
        if phrase.names_something:
            yield place, replace(thing_claim(phrase.thing, phrase.link), is_subject=not place)
        if phrase.verb and phrase.verb not in english.PLACING_VERBS and not _is_text(phrase.thing):
            yield place, _action(phrase, _actor(chain, place))


def thing_claim(thing: Sequence[str], link: Sequence[str] = ()) -> Claim:
    if _is_text(thing):
        quoted = [word for word in thing if word[0] in '"“' or not word.isalpha()]
        return Claim(f"the text {' '.join(quoted)}", Kind.TEXT)
    words = _indefinite([word.lower() for word in thing])
    if english.is_plural(head_of(words)):  # "a pair of" is said of one shoe too
        words = [*less_measure(words)]
    if english.COLOURS.intersection(words):
        kind = Kind.COLOUR
    elif words[0] in english.NUMBERS:
        kind = Kind.COUNT
    else:
        kind = Kind.PLACE if link and link[-1] in _PLACES | {"of"} else Kind.OBJECT
    is_plural = words[0] not in english.SINGULAR and english.is_plural(head_of(words))
    return Claim(joined(words), kind, is_plural)


def _is_text(thing: Sequence[str]) -> bool:
    return any(word[0] in '"“' or re.fullmatch(r"\d{3,}", word) for word in thing)


def _is_a_quality(phrase: Phrase) -> bool:
    is_bare = bool(phrase.thing) and phrase.thing[0] not in english.DETERMINERS
    is_said_to_be = phrase.link[-1:] in (("is",), ("are",)) and "there" not in phrase.link
    return is_bare and is_said_to_be and not _is_text(phrase.thing)


def _indefinite(words: list[str]) -> list[str]:
    """A question cannot point back, as "her hat" does."""
    if words[0] not in english.POSSESSIVES | {"the", "another", "this", "these"} or len(words) == 1:
        return words
    rest = words[1:]
    return rest if english.is_plural(head_of(rest)) else with_fitting_article(["a", *rest])


def _actor(chain: Sequence[Phrase], place: int) -> list[str]:
    """Who or what does the verb at this place, in two words or one."""
    phrase = chain[place]
    before = [one for one in chain[:place] if one.names_something]
    is_of_the_last = english.RELATIVES.intersection(phrase.link) or (
        not phrase.is_predicate and (phrase.verb or "").endswith("ed")
    )
    is_first_predicate = phrase.is_predicate and not any(p.is_predicate for p in chain[:place])
    if is_first_predicate or (phrase.is_conjunct and not is_of_the_last):
        before = [one for one in before if not one.link]
    elif not is_of_the_last:
        leads = english.CONJUNCTIONS | (set() if phrase.is_predicate else {"with"})
        before = [one for one in before if leads.issuperset(one.link)]
    if not before:
        return ["something" if chain[0].thing[:1] in (("It",), ("it",)) else "someone"]
    head = head_of([word.lower() for word in before[-1].thing])
    return [head] if english.is_plural(head) else with_fitting_article(["a", head])


def _action(phrase: Phrase, actor: list[str]) -> Claim:
    assert phrase.verb
    doing = [*phrase.link[phrase.link.index(phrase.verb) :]]
    doing += _indefinite([*phrase.thing]) if phrase.thing else []
    while doing[-1] in english.PREPOSITIONS:
        doing.pop()
    that = [] if english.is_participle(phrase.verb) else ["that"]
    return Claim(joined([*actor, *that, *doing]), Kind.ACTION, english.is_plural(actor[-1]))
