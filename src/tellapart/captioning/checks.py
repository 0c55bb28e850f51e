"""Asks a model whether claims hold, and takes out of a sentence what does not."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tellapart.captioning.backends.chat import Question
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.claims import Claim, Kind, Wording, claims_in, content_words
from tellapart.core.config import CAPTION_MODEL
from tellapart.text.phrases import Phrase, as_sentence, less_colours, phrases, without


class Thresholds(NamedTuple):
    """On the log-odds of yes. Between the two, a claim is neither made nor held against anyone."""

    denied: float
    sure: float

    @property
    def likely(self) -> float:
        """Enough for what a model said unasked, which is far more often true than what it must."""
        return (self.denied + self.sure) / 2


# For the default model, which leans to yes, above all for what it has said itself.
# docs/captioning.md says how they were chosen.
CALIBRATED = {
    Kind.OBJECT: Thresholds(1.0, 3.0),
    Kind.COLOUR: Thresholds(0.0, 2.5),
    Kind.COUNT: Thresholds(1.0, 3.5),
    Kind.ACTION: Thresholds(1.0, 3.5),
    Kind.PLACE: Thresholds(1.0, 2.5),
    Kind.TEXT: Thresholds(1.0, 6.5),
    Kind.SENTENCE: Thresholds(0.0, 0.0),
}
AT_ITS_WORD = dict.fromkeys(Kind, Thresholds(0.0, 0.0))
CLEAR_GAP = 2.0  # between two images' log-odds, for a claim to tell them apart

About = tuple[str, Claim]  # an image, and a claim about it
Told = dict[str, Claim]  # each look-alike that a caption rules out, and by which claim


def thresholds_for(model: str) -> Mapping[Kind, Thresholds]:
    return CALIBRATED if model == CAPTION_MODEL else AT_ITS_WORD


@dataclass(frozen=True)
class Checker:
    replies: Replies
    thresholds: Mapping[Kind, Thresholds]
    known: Mapping[str, str] = field(default_factory=dict)  # what the user says of each image

    def odds(self, claims: Iterable[About]) -> dict[About, float]:
        """What the user has said is taken as given, and not asked."""
        questions = {about: self._question(*about) for about in claims}
        answers = self.replies.answer(filter(None, questions.values()))
        return {about: answers[one] if one else math.inf for about, one in questions.items()}

    def holds(self, claim: Claim, odds: float) -> bool:
        """A caption can do without any claim but its subject, which need only not be denied."""
        denied, sure = self.thresholds[claim.kind]
        return odds >= (denied if claim.is_subject and claim.kind is not Kind.TEXT else sure)

    def holding(self, claims: Iterable[About], unasked: Collection[About] = ()) -> set[About]:
        return {
            (image, claim)
            for (image, claim), odds in self.odds(claims).items()
            if self.holds(claim, odds)
            or ((image, claim) in unasked and odds >= self.thresholds[claim.kind].likely)
        }

    def denied(self, wordings: Mapping[str, Wording]) -> dict[str, list[Claim]]:
        odds = self.odds((image, c) for image, wording in wordings.items() for c in wording.claims)
        return {
            image: [c for c in wording.claims if odds[image, c] < self.thresholds[c.kind].denied]
            for image, wording in wordings.items()
        }

    def true_parts(
        self, sentences: Iterable[tuple[str, str]], unasked: Collection[About] = ()
    ) -> dict[tuple[str, str], str]:
        """Each image's sentence less what does not hold. Empty where its subject does not."""
        chains = {(image, text): phrases(text) for image, text in sentences}
        holding = self.holding(_claims_of(chains), unasked)
        # A thing of another colour than was said may still be there.
        paler = {
            key: _paler(chain, _failing(key[0], chain, holding)) for key, chain in chains.items()
        }
        holding = self.holding(_claims_of(paler), unasked)
        kept = {
            key: without(chain, _failing(key[0], chain, holding)) for key, chain in paler.items()
        }
        return {
            key: key[1] if chain == chains[key] else as_sentence(chain)
            for key, chain in kept.items()
        }

    def told_apart(
        self,
        rivals: Mapping[tuple[str, Wording], Sequence[str]],
        said: Mapping[str, frozenset[str]],
    ) -> dict[tuple[str, Wording], Told]:
        """For each image's caption, the rivals on which one of its true claims is denied.

        One claim is enough, so each rival is first asked the likeliest: that with most words
        which were not ``said`` of it.
        """
        own = self.odds((image, claim) for image, wording in rivals for claim in wording.claims)
        told: dict[tuple[str, Wording], Told] = {key: {} for key in rivals}
        for some in slice(1), slice(1, None):
            asked = [
                (key, rival, claim)
                for key, others in rivals.items()
                for rival in others
                if rival not in told[key]
                for claim in _likeliest_first(key[1].claims, said.get(rival, frozenset()))[some]
                if self.holds(claim, own[key[0], claim])
            ]
            theirs = self.odds((rival, claim) for _, rival, claim in asked)
            for key, rival, claim in sorted(asked, key=lambda one: theirs[one[1:]]):
                most = min(self.thresholds[claim.kind].denied, own[key[0], claim] - CLEAR_GAP)
                if theirs[rival, claim] < most:
                    told[key].setdefault(rival, claim)
        return told

    def _question(self, image: str, claim: Claim) -> Question | None:
        words = claim.words - {"text"} if claim.kind is Kind.TEXT else claim.words
        is_given = bool(words) and words <= content_words(self.known.get(image, ""))
        return None if is_given else Question(image, claim.question)


def _claims_of(chains: Mapping[tuple[str, str], Sequence[Phrase]]) -> list[About]:
    return [(key[0], claim) for key, chain in chains.items() for _, claim in claims_in(chain)]


def _failing(image: str, chain: Sequence[Phrase], holding: set[About]) -> set[int]:
    return {place for place, claim in claims_in(chain) if (image, claim) not in holding}


def _paler(chain: Sequence[Phrase], places: set[int]) -> list[Phrase]:
    """The subject keeps its noun, at least. Any other thing was named for its colour's sake."""
    has_a_verb = {place for place, phrase in enumerate(chain) if phrase.verb}
    return [
        replace(phrase, thing=less_colours(phrase.thing))
        if place in places & (has_a_verb | {0})
        else phrase
        for place, phrase in enumerate(chain)
    ]


def _likeliest_first(claims: Sequence[Claim], said: frozenset[str]) -> list[Claim]:
    def novelty(claim: Claim) -> tuple[bool, float]:
        return claim.kind is not Kind.ACTION, len(claim.words - said) / (len(claim.words) + 1)

    return sorted((c for c in claims if not c.words or c.words - said), key=novelty, reverse=True)
