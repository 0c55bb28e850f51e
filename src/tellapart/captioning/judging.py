"""Gives verdicts: by the listener, and where a caption is checked, by the checker too."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from tellapart.captioning.checks import About, Checker, probability
from tellapart.captioning.verdicts import DOUBTFUL, Verdict
from tellapart.core import progress
from tellapart.models.listeners.base import JointSpace
from tellapart.models.listeners.look_alikes import LookAlikes
from tellapart.models.rerank import embedded
from tellapart.text.sentences import content_spans, words_of

CLEAR_GAP = 2.0  # between the checker's log-odds for two images, for a sentence to tell them apart


@dataclass(frozen=True)
class Judge:
    listener: JointSpace
    look_alikes: LookAlikes
    checker: Checker | None

    def verdicts(
        self, texts: Mapping[str, str], checked: Collection[str], clear_margin: float = 0.0
    ) -> dict[str, Verdict]:
        """A listener that chose the captions needs a ``clear_margin`` to be believed."""
        return self._verdicts(texts, texts, checked, clear_margin)

    def verdict(self, image: str, text: str, others: Mapping[str, str]) -> Verdict:
        """Of one caption, beside the others of its folder."""
        return self._verdicts({image: text}, {**others, image: text}, [image], 0.0)[image]

    def _verdicts(
        self,
        texts: Mapping[str, str],
        every: Mapping[str, str],
        checked: Collection[str],
        margin: float,
    ) -> dict[str, Verdict]:
        verdicts = self._heard(texts, margin)
        if self.checker:
            verdicts |= self._checked(self.checker, {i: texts[i] for i in checked}, verdicts)
        sharing: dict[tuple[str, ...], list[str]] = {}
        for image, text in every.items():
            sharing.setdefault(tuple(words_of(text)), []).append(image)
        for image, verdict in verdicts.items():
            # Whatever a model hears, one sentence cannot pick out two images.
            same = (other for other in sharing[tuple(words_of(texts[image]))] if other != image)
            verdict = replace(verdict, confused_with=verdict.confused_with or next(same, None))
            if verdict.tells_apart and verdict.confidence is not None and verdict.look_alike:
                theirs = every.get(verdict.look_alike, "")
                verdict = replace(verdict, reason=_difference(texts[image], theirs))
            verdicts[image] = verdict
        return verdicts

    def _heard(self, texts: Mapping[str, str], clear_margin: float) -> dict[str, Verdict]:
        """From the vector of each caption, against every other image of the folder."""
        alone = {image: [text] for image, text in texts.items()}
        vectors = {image: own[0] for image, own in embedded(self.listener, alone)}
        look_alikes, verdicts = self.look_alikes, {}
        for image, rival, margin in look_alikes.rivals(vectors):
            first = look_alikes.first_of[image]
            if twin := next((copy for copy in look_alikes.copies[first] if copy != image), None):
                verdicts[image] = Verdict(twin, twin, 0.0, is_copy=True)
            elif others := look_alikes.nearest[first]:
                confused = None if margin > clear_margin else rival
                verdicts[image] = Verdict(others[0], confused, margin)
            else:
                verdicts[image] = Verdict(None)
        return verdicts

    def _checked(
        self, checker: Checker, texts: Mapping[str, str], heard: Mapping[str, Verdict]
    ) -> dict[str, Verdict]:
        first_of = self.look_alikes.first_of
        said = {
            image: [(first_of[image], one) for one in checker.statements(image, text)]
            for image, text in texts.items()
        }
        rivals = {i: self.look_alikes.nearest[i] for i in texts if heard[i].tells_apart}
        asked = {about for own in said.values() for about in own}
        elsewhere = {(r, one) for i, own in rivals.items() for r in own for _, one in said[i]}
        logits, odds, weakest = _asked_in_lots(checker, asked, elsewhere)
        verdicts = {}
        for image, own in said.items():
            if own and not any(odds[about] for about in own):
                continue  # the checker said neither yes nor no
            fitting = (
                rival
                for rival in rivals.get(image, ())
                if all(odds[about] - odds[rival, about[1]] < CLEAR_GAP for about in own)
            )
            confidence = math.prod(probability(logits[about]) for about in own) if own else 0.0
            verdicts[image] = replace(
                heard[image],
                confused_with=heard[image].confused_with or next(fitting, None),
                confidence=round(confidence, 3),
                unsupported=tuple(weakest[about] for about in own if about in weakest),
            )
        return verdicts


def _asked_in_lots(
    checker: Checker, asked: set[About], elsewhere: set[About]
) -> tuple[dict[About, float], dict[About, float], dict[About, str]]:
    """All that is asked of one picture goes together, since reading it is much of the cost."""
    by_image = [list(own) for _, own in groupby(sorted(asked | elsewhere), lambda about: about[0])]
    logits: dict[About, float] = {}
    odds: dict[About, float] = {}
    weakest: dict[About, str] = {}
    with progress.task("Checking captions", len(by_image)) as advance:
        for lot in checker.checker.lots(by_image):
            odds |= checker.second_opinion(about for own in lot for about in own)
            found = checker.logits(about for own in lot for about in own if about in asked)
            doubtful = [about for about, logit in found.items() if probability(logit) < DOUBTFUL]
            logits |= found
            weakest |= checker.weakest_words(doubtful)
            advance(len(lot))
    return logits, odds, weakest


def _difference(caption: str, other: str) -> str | None:
    """The longest stretch of the caption whose words the other lacks."""
    stretches = (caption[start:end] for start, end in content_spans(caption, words_of(other)))
    return max(stretches, key=lambda words: len(words.split()), default=None)
