"""A folder to captions and verdicts, with a model that is asked in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tellapart.captioning.checks import Checker
from tellapart.captioning.claims import Wording
from tellapart.captioning.composing import Composer
from tellapart.captioning.drafts import Drafter
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.rerank import audit, distinctive_captions, embedded
from tellapart.captioning.styles import Style
from tellapart.captioning.verdicts import Captions, Verdict, judged
from tellapart.core import progress
from tellapart.models.listeners.base import JointSpace


@dataclass(frozen=True)
class PromptedCaptioner:
    drafter: Drafter
    checker: Checker
    listener: JointSpace
    look_alikes: LookAlikes
    style: Style
    max_words: int

    def captions(self, distinct: float, given: Mapping[str, str]) -> Captions:
        """A picture is captioned once, however many copies it has, and not at all if ``given``."""
        if not (distinct and self.checker.replies.model.follows_prompts):
            return distinctive_captions(self, self.listener, self.look_alikes, distinct, given)
        kept = {
            self.look_alikes.first_of[image]: text
            for image, text in reversed([*given.items()])
            if image in self.look_alikes.rows
        }
        composer = Composer(self.drafter, self.checker, self.listener, self.look_alikes, distinct)
        composer.drafts |= {first: [text] for first, text in kept.items()}
        ranked = composer.captions(
            [first for first in self.look_alikes.copies if first not in kept]
        )
        if self.style.checked:
            styled = self.style.checked(composer, ranked, self.max_words)
            ranked = {i: list(dict.fromkeys([styled[i], *own[1:]])) for i, own in ranked.items()}
        texts = {i: [text] for i, text in kept.items()} | {
            image: [wording.text for wording in own] for image, own in ranked.items()
        }
        candidates = {
            image: [given[image]] if image in given else texts[self.look_alikes.first_of[image]]
            for image in self.look_alikes.images
        }
        chosen = {image: own[:1] for image, own in candidates.items()}
        vectors = {image: own[0] for image, own in embedded(self.listener, chosen)}
        verdicts = judged(self.look_alikes, vectors, self.listener.clear_margin)
        said = composer.said_of(self.look_alikes.nearest[image] for image in ranked)
        for some in self.checker.replies.passes(list(ranked)):
            verdicts |= self._explained({image: ranked[image][0] for image in some}, verdicts, said)
        return Captions.of(candidates, verdicts)

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        """As a `Speaker`, where nothing is checked."""
        found: dict[str, list[str]] = {}
        images = list(look_alikes)
        with progress.task("Writing captions", len(images)) as advance:
            for some in self.drafter.replies.passes(images, times=2):  # one draft each, not two
                found |= self._in_style(self.drafter.candidates(dict.fromkeys(some, ()), varied))
                advance(len(some))
        return found

    def _in_style(self, candidates: dict[str, list[str]]) -> dict[str, list[str]]:
        if not self.style.plain:
            return candidates
        plain = {image: own[0] for image, own in candidates.items()}
        return {i: [t] for i, t in self.style.plain(self.drafter, plain, self.max_words).items()}

    def _explained(
        self,
        chosen: Mapping[str, Wording],
        heard: Mapping[str, Verdict],
        said: Mapping[str, frozenset[str]],
    ) -> dict[str, Verdict]:
        """A caption must rule out its look-alikes, and whichever image the listener mistook."""
        rivals = {
            (image, wording): [*self.look_alikes.nearest[image]]
            for image, wording in chosen.items()
            if not heard[image].is_copy
        }
        for (image, _), others in rivals.items():
            if (mistaken := heard[image].confused_with) and mistaken not in others:
                others.append(mistaken)
        told, denied = self.checker.told_apart(rivals, said), self.checker.denied(chosen)
        verdicts = {i: replace(heard[i], unsupported=tuple(map(str, denied[i]))) for i in chosen}
        for key, others in rivals.items():
            reason = told[key].get(others[0]) if others else None
            verdicts[key[0]] = replace(
                verdicts[key[0]],
                confused_with=next((other for other in others if other not in told[key]), None),
                reason=str(reason) if reason else None,
            )
        return verdicts


def audit_claims(
    checker: Checker, listener: JointSpace, look_alikes: LookAlikes, captions: Mapping[str, str]
) -> Captions:
    """Verdicts on captions that exist, with the claims that their pictures do not bear out."""
    audited, images = audit(listener, look_alikes, captions), list(captions)
    with progress.task("Checking claims", len(images)) as advance:
        for some in checker.replies.passes(images):
            for image, claims in checker.denied({i: Wording.of(captions[i]) for i in some}).items():
                unsupported = tuple(map(str, claims))
                audited.verdicts[image] = replace(audited.verdicts[image], unsupported=unsupported)
            advance(len(some))
    return audited
