"""A caption as a chain of phrases: "A man | in a red shirt | is riding a bike | on a street".

Only closed classes and endings decide, so it knows no subject matter, and it can be wrong about
a verb. A text in another language stays one phrase.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import dropwhile, takewhile

from tellapart.text import word_classes as english
from tellapart.text.word_classes import is_participle, is_plural

_WORD = re.compile(r"""["“][^"“”]+["”]|[^\s,;:]+(?:[,:]\d+)*|[,;:]""")
_VOWEL_SOUND = re.compile(r"(?!uni|use|one|eu)[aeiou]|hour", re.IGNORECASE)
_JOINING = english.PREPOSITIONS | english.CONJUNCTIONS | english.RELATIVES | english.AUXILIARIES
_SUBJECTS = ("he", "she", "it", "they", "there")
_DESCRIBING = english.COLOURS | english.SHADES | english.SIZES


class Role(Enum):
    LINK = auto()  # a preposition, conjunction, auxiliary or adverb
    VERB = auto()
    NOUN = auto()  # any word of a noun phrase


@dataclass(frozen=True)
class Phrase:
    """The words that lead to a thing, the thing, and words such as "on top" that add none."""

    link: tuple[str, ...]
    thing: tuple[str, ...]
    rest: tuple[str, ...] = ()
    verb: str | None = None  # one of `link`

    @property
    def words(self) -> tuple[str, ...]:
        return self.link + self.thing + self.rest

    @property
    def names_something(self) -> bool:
        return _names_something(self.thing)

    @property
    def is_conjunct(self) -> bool:
        return bool(self.link) and self.link[0].lower() in english.CONJUNCTIONS

    @property
    def is_predicate(self) -> bool:
        """Whether it holds the main verb of a clause."""
        if not self.link or self.is_conjunct or english.RELATIVES.intersection(self.link):
            return False
        is_finite = self.verb == self.link[0] and not is_participle(self.link[0])
        return is_finite or self.link[0] in english.AUXILIARIES


def phrases(sentence: str) -> list[Phrase]:
    words = _WORD.findall(sentence.strip().rstrip(".!?"))
    found: list[Phrase] = []
    for link, thing, verb in _runs(words, _roles([word.lower() for word in words])):
        if found and not verb and not _names_something(thing):
            last = found.pop()
            found.append(Phrase(last.link, last.thing, last.rest + link + thing, last.verb))
        elif _names_something(thing) or not found:
            found.append(Phrase(link, thing, (), verb))
        else:
            found.append(Phrase(link, (), thing, verb))
    return found


def joined(words: Sequence[str]) -> str:
    return re.sub(r" (?=[,;:])", "", " ".join(words))


def as_sentence(chain: Sequence[Phrase]) -> str:
    text = joined([word for phrase in chain for word in phrase.words])
    return f"{text[0].upper()}{text[1:]}." if text else ""


def subject_of(chain: Sequence[Phrase]) -> list[str]:
    """The first thing, and those that "and" joins to it."""
    joint = takewhile(lambda phrase: phrase.link == ("and",), chain[1:])
    return [word for phrase in (chain[0], *joint) for word in phrase.link + phrase.thing]


def head_of(thing: Sequence[str]) -> str:
    """The noun that says what it is: "cake" of "a slice of cake", "bowl" of "a bowl of soup"."""
    return [thing[-1], *takewhile(lambda word: word != "of", less_measure(thing))][-1]


def kind_of(thing: Sequence[str]) -> tuple[str, ...]:
    """What it is, without "a pair of" and without its colours."""
    words = [word.lower() for word in less_colours(less_measure(thing))]
    return tuple(dropwhile(english.DETERMINERS.__contains__, words))


def colours_of(thing: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.lower() for word in thing[_colours_in(thing)])


def less_colours(thing: Sequence[str]) -> tuple[str, ...]:
    colours = _colours_in(thing)
    return tuple(with_fitting_article([*thing[: colours.start], *thing[colours.stop :]]))


def with_fitting_article(words: list[str]) -> list[str]:
    if len(words) < 2 or words[0].lower() not in ("a", "an"):
        return words
    return [words[0][0] + ("n" if _VOWEL_SOUND.match(words[1]) else ""), *words[1:]]


def less_measure(thing: Sequence[str]) -> Sequence[str]:
    for place, word in enumerate(thing[:-2]):
        if word.lower() in english.MEASURES and thing[place + 1] == "of":
            return thing[place + 2 :]
    return thing


def _colours_in(thing: Sequence[str]) -> slice:
    """Where "light blue and white" stands. A last word is the thing itself, as in "an orange"."""
    words = [word.lower() for word in thing[:-1]]
    places = [place for place, word in enumerate(words) if word in english.COLOURS]
    if not places or thing[-1] in english.GROUNDS:  # "a background" would say nothing
        return slice(0, 0)
    start = stop = places[0]
    while stop < len(words) and words[stop] in english.COLOURS | english.SHADES | {"and", ","}:
        stop += 1
    start -= bool(start) and words[start - 1] in english.SHADES
    return slice(start, max(place for place in places if place < stop) + 1)


def without(chain: Sequence[Phrase], unwanted: Collection[int]) -> list[Phrase]:
    """The chain less these phrases and all that hangs on them. Empty if the subject goes."""
    if not unwanted:
        return list(chain)
    first = min(unwanted)
    predicates = [place for place, phrase in enumerate(chain) if phrase.is_predicate]
    if predicates and 0 < first < (verb := predicates[0]):
        is_singular = chain[verb].link[0].endswith("s")  # or "a man are" may be left
        if is_singular or not any(phrase.is_conjunct for phrase in chain[first:verb]):
            later = [place - (verb - first) for place in unwanted if place >= verb]
            return without([*chain[:first], *chain[verb:]], later)
    elif first in predicates[1:]:  # a second clause goes with its subject
        first = max((p for p in range(first) if chain[p].is_conjunct), default=first)
    return _closed(list(chain[:first]))


def _closed(chain: list[Phrase]) -> list[Phrase]:
    """Without the start of a clause that was cut. A list that lost its end gets its "and" back."""
    if chain:
        rest = takewhile(lambda word: word not in english.CONJUNCTIONS, chain[-1].rest)
        chain[-1] = replace(chain[-1], rest=tuple(rest))
    if len(chain) > 1 and chain[-1].link == (",",):
        chain[-1] = Phrase(("and",), chain[-1].thing, chain[-1].rest)
    return chain


def _names_something(thing: Sequence[str]) -> bool:
    idle = english.DETERMINERS | english.PRONOUNS | english.POSITIONS | {"of", "and"}
    return any(word.lower() not in idle for word in thing)


def _runs(
    words: Sequence[str], roles: Sequence[Role]
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...], str | None]]:
    link: list[str] = []
    thing: list[str] = []
    verb = None
    for word, role in zip(words, roles, strict=True):
        starts_a_clause = verb and word.lower() in english.CONJUNCTIONS  # "smiling | while"
        if role is not Role.NOUN and (thing or starts_a_clause):
            yield tuple(link), tuple(thing), verb
            link, thing, verb = [], [], None
        (thing if role is Role.NOUN else link).append(word)
        verb = word if role is Role.VERB else verb
    if link or thing:
        yield tuple(link), tuple(thing), verb


def _roles(words: Sequence[str]) -> list[Role]:
    roles: list[Role] = []
    thing: list[str] = []  # the noun phrase so far
    for place, word in enumerate(words):
        before, after = words[place - 1] if place else "", words[place + 1 : place + 3]
        if _is_in_a_place_name(word, before, after, thing):
            role = Role.LINK
        elif word in ("and", ",", "or"):
            role = Role.NOUN if _joins_modifiers(thing, after) else Role.LINK
        elif before and word in _SUBJECTS and after[:1] and after[0] in english.AUXILIARIES:
            role = Role.NOUN if before in english.PREPOSITIONS else Role.LINK
        elif word in _JOINING or word in english.ADVERBS:
            role = Role.NOUN if before in english.DETERMINERS - {"her", "one"} else Role.LINK
        elif _is_verb(word, before, after[0] if after else "", thing):
            role = Role.VERB
        else:
            role = Role.NOUN
        roles.append(role)
        thing = [*thing, word] if role is Role.NOUN else []
    return roles


def _is_in_a_place_name(word: str, before: str, after: Sequence[str], thing: list[str]) -> bool:
    """As in "in front of" and "on the side of", which are prepositions."""
    if thing or not before:
        return False
    ahead = [word, *after][word == "the" :]
    return word == "of" or (ahead[1:2] == ["of"] and ahead[0] in english.POSITIONS)


def _joins_modifiers(thing: Sequence[str], after: Sequence[str]) -> bool:
    """As in "black and white" and "a large, round plate"."""
    if not thing or not after:
        return False
    if thing[-1] in english.POSITIONS | english.PRONOUNS:
        return after[0] in english.POSITIONS
    if thing[-1] in _DESCRIBING | {","}:
        return after[0] not in english.DETERMINERS | _JOINING - {"and"}
    starts_anew = after[0] in english.DETERMINERS | english.PRONOUNS | _JOINING | _DESCRIBING
    has_more = len(after) > 1 and after[1] not in _JOINING | english.DETERMINERS
    is_first_word = len(thing) == 1 or thing[-2] in english.DETERMINERS | {"of"}
    is_modifier = is_first_word and has_more and not is_plural(thing[-1])
    return is_modifier and not starts_anew and not is_participle(after[0])


def _is_verb(word: str, before: str, after: str, thing: Sequence[str]) -> bool:
    if word in english.DETERMINERS | english.PRONOUNS | english.COLOURS | english.NAMES:
        return False
    if not word.isalpha():
        return False
    if not before or word == "of" or after == "of":
        return word == "made"
    has_object = after in english.DETERMINERS or after.startswith(('"', "“"))
    ends_a_phrase = not after or after in _JOINING | english.ADVERBS
    if not thing:
        if before in english.PREPOSITIONS - {"to"} or before == "of":
            return has_object
        is_expected = before in english.RELATIVES or word in english.PLACING_VERBS
        is_verbal = is_participle(word) and (ends_a_phrase or word.endswith("ing"))
        return has_object or is_expected or (is_verbal and before not in ("has", "have"))
    if before in english.DETERMINERS | _DESCRIBING | {"of", "and", ","}:
        return word in english.PLACING_VERBS and len(thing) > 2 and before in english.COLOURS
    if has_object or word in english.PLACING_VERBS:
        return True
    if word.endswith("ing") and is_participle(word):
        if before.endswith("ed") and is_participle(before):  # "painted siding"
            return False
        return after != "with" or len(thing) <= 2  # "a tall brick building with"
    if is_participle(word):
        return ends_a_phrase
    if is_plural(word):  # "a dog runs"
        return thing[0] in english.SINGULAR and "of" not in thing and not is_participle(before)
    return is_plural(before) and ends_a_phrase and thing[0] not in english.SINGULAR  # "dogs run"
