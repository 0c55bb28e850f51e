"""Captions from checked claims: true first, then different.

The model drafts, each draft loses what does not hold, and the listener orders what is left. Where
the best also fits a look-alike, the model goes on from it, and the look-alikes' answers decide.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from tellapart.captioning.checks import Checker, Told
from tellapart.captioning.claims import Claim, Kind, Wording, content_words, thing_claim
from tellapart.captioning.drafts import Drafter
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.rerank import embedded, merits
from tellapart.core import progress
from tellapart.models.listeners.base import JointSpace
from tellapart.text.phrases import Phrase, joined, phrases, subject_of
from tellapart.text.sentences import reads_well

IMAGES_COMPARED = 24  # for shared captions. Passes are multiples of it, so none changes a caption
TELLING_ALL_APART = 0.08  # its worth in the listener's cosine, at a strength of 1
ROOM_TO_GO_ON = 5  # words

Ranked = Mapping[str, Sequence[Wording]]  # each image's true sentences, best first


@dataclass
class Composer:
    drafter: Drafter
    checker: Checker
    listener: JointSpace
    look_alikes: LookAlikes
    distinct: float
    drafts: dict[str, list[str]] = field(default_factory=dict)  # unchecked, the plain one first
    true: dict[str, list[Wording]] = field(default_factory=dict)  # in the order of their writing
    _taken: set[str] = field(default_factory=set)

    def captions(self, images: Sequence[str]) -> dict[str, list[Wording]]:
        """Each image's true sentences, best first. Where none is true, the plain one."""
        found: dict[str, list[Wording]] = {}
        in_order = self.look_alikes.side_by_side(images)
        with progress.task("Writing and checking captions", len(images)) as advance:
            for some in self.checker.replies.passes(in_order):
                found |= self._captions(some)
                advance(len(some))
        return found

    def told_apart(
        self, wordings: Iterable[tuple[str, Wording]]
    ) -> dict[tuple[str, Wording], Told]:
        rivals = {key: self.look_alikes.nearest[key[0]] for key in wordings}
        return self.checker.told_apart(rivals, self.said_of(rivals.values()))

    def said_of(self, groups: Iterable[Sequence[str]]) -> dict[str, frozenset[str]]:
        """The words of these images' drafts."""
        images = dict.fromkeys(image for group in groups for image in group)
        self._draft(images)
        return {image: content_words(" ".join(self.drafts[image])) for image in images}

    def _captions(self, images: Sequence[str]) -> dict[str, list[Wording]]:
        self._draft([*images, *(other for i in images for other in self.look_alikes.nearest[i])])
        self.true |= {image: [] for image in images}
        self._keep_true((image, text) for image in images for text in self.drafts[image])
        if bare := [image for image in images if not self.true[image]]:
            self._keep_true(self.drafter.further_drafts(bare))
        speaking = [image for image in images if self.true[image]]
        ranked = self._ranked(speaking)
        told = self.told_apart((image, own[0]) for image, own in ranked.items())
        if confused := [i for (i, _), own in told.items() if not self._is_all(i, own)]:
            # Made to go on, a model invents more than in a draft. So only these risk it.
            best = {image: ranked[image][0] for image in confused}
            ways_on = [(image, self._way_on(wording)) for image, wording in best.items()]
            self._keep_true(self.drafter.continuations([*ways_on, *self._borrowed(best)]))
            told = self.told_apart((i, wording) for i in confused for wording in self.true[i])
            ranked |= self._ranked(confused, told)
        ranked = self._confirmed(ranked)  # first, or a denied caption might fall to a shared one
        lots = [
            {i: ranked[i] for i in images[start : start + IMAGES_COMPARED] if i in ranked}
            for start in range(0, len(images), IMAGES_COMPARED)
        ]
        if len(lots) > 1:
            self._draft_ahead(lots)
        for lot in lots:
            lot |= self._with_more_to_say(lot)
            ranked |= {image: self._unshared(own) for image, own in lot.items()}
        ranked = self._confirmed(ranked)
        return {i: ranked.get(i) or [Wording.of(self.drafts[i][0])] for i in images}

    def _draft(self, images: Iterable[str]) -> None:
        self.drafts |= self.drafter.drafts([i for i in images if i not in self.drafts])

    def _true_parts(self, sentences: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        sentences = list(sentences)
        drafted = {(image, text) for image, _ in sentences for text in self.drafts[image]}
        unasked = {(image, claim) for image, text in drafted for claim in Wording.of(text).claims}
        return self.checker.true_parts(sentences, unasked)

    def _keep_true(self, sentences: Iterable[tuple[str, str]]) -> None:
        for (image, _), text in self._true_parts(sentences).items():
            if reads_well(text) and (wording := Wording.of(text)) not in self.true[image]:
                self.true[image].append(wording)

    def _way_on(self, wording: Wording) -> str:
        """An opening that draws out a detail: of a scene, or of a thing."""
        claims = wording.claims
        is_a_scene = len(claims) > 2 or any(claim.kind is Kind.ACTION for claim in claims)
        if is_a_scene and len(wording.text.split()) + ROOM_TO_GO_ON <= self.drafter.max_words:
            return f"{wording.text.rstrip('.!?')},"
        return f"{joined(subject_of(phrases(wording.text)))} with"

    def _borrowed(self, captions: Mapping[str, Wording]) -> Iterator[tuple[str, str]]:
        """Openings with a detail that was said of a look-alike, and that holds here."""
        details = {
            (image, thing_claim(phrase.thing)): phrase
            for image, wording in captions.items()
            for other in self.look_alikes.nearest[image]
            for text in self.drafts[other]
            for phrase in phrases(text)[1:2]
            if _is_a_detail(phrase) and not content_words(joined(phrase.thing)) <= wording.words
        }
        holding = self.checker.holding(details)
        for image, phrase in {
            about[0]: details[about] for about in details if about in holding
        }.items():
            yield image, joined([*subject_of(phrases(captions[image].text)), "with", *phrase.thing])

    def _ranked(
        self, images: Sequence[str], told: Mapping[tuple[str, Wording], Told] | None = None
    ) -> dict[str, list[Wording]]:
        ranked = {}
        texts = {image: [wording.text for wording in self.true[image]] for image in images}
        for image, vectors in embedded(self.listener, texts):
            others, own = self.look_alikes.nearest[image], self.true[image]
            heard = merits(vectors, self.look_alikes.vectors_of([image, *others]), self.distinct)
            apart = {one: (told or {}).get((image, one), {}) for one in own}
            merit = {
                one: score
                + self.distinct * TELLING_ALL_APART * len(apart[one]) / max(len(others), 1)
                for one, score in zip(own, heard.tolist(), strict=True)
            }
            ranked[image] = sorted(own, key=merit.__getitem__, reverse=True)
            if told is not None and not any(apart.values()):
                # Nothing true tells it from the others, so no wording is better than the plain one.
                ranked[image].sort(key=lambda one: one.text != self.drafts[image][0])
            ranked[image].sort(key=partial(self._uses_known, image), reverse=True)
        return ranked

    def _uses_known(self, image: str, wording: Wording) -> bool:
        return not wording.words.isdisjoint(content_words(self.drafter.known.get(image, "")))

    def _is_all(self, image: str, told: Told) -> bool:
        return len(told) == len(self.look_alikes.nearest[image])

    def _sharing(self, ranked: Ranked, earlier: Collection[str] = ()) -> list[str]:
        best = {image: own[0].text for image, own in ranked.items()}
        uses = Counter(best.values())
        return [i for i, t in best.items() if uses[t] > 1 or t in self._taken or t in earlier]

    def _draft_ahead(self, lots: Sequence[Ranked]) -> None:
        """In large batches, so that each lot finds in the cache what it is sure to ask for."""
        earlier: set[str] = set()
        sharing = []
        for lot in lots:
            sharing += self._sharing(lot, earlier)
            earlier |= {own[0].text for own in lot.values()}
        self._true_parts(self.drafter.further_drafts(sharing))

    def _with_more_to_say(self, ranked: Mapping[str, list[Wording]]) -> dict[str, list[Wording]]:
        """The sentences of each image whose best is another's too, and after them some new ones."""
        written = {image: len(self.true[image]) for image in self._sharing(ranked)}
        self._keep_true(self.drafter.further_drafts(list(written)))
        return {i: [*ranked[i], *self.true[i][count:]] for i, count in written.items()}

    def _unshared(self, ranked: list[Wording]) -> list[Wording]:
        """A caption that another image has gives way to one that says something more."""
        best = ranked[0]
        if best.text in self._taken:
            fresh = (
                one for one in ranked if one.text not in self._taken and one.words - best.words
            )
            best = next(fresh, best)
        self._taken.add(best.text)
        return [best, *(one for one in ranked if one != best)]

    def _confirmed(self, ranked: dict[str, list[Wording]]) -> dict[str, list[Wording]]:
        """True parts can make a false whole, so the best sentence is put as one question.

        Denied, it gives way to the next, unless it is the last or rests on what the user knows.
        """
        doubtful = [
            i for i, own in ranked.items() if len(own) > 1 and not self._uses_known(i, own[0])
        ]
        while doubtful:
            wholes = [(image, Claim(ranked[image][0].text, Kind.SENTENCE)) for image in doubtful]
            holding = self.checker.holding(wholes)
            denied = [about[0] for about in wholes if about not in holding]
            ranked |= {image: ranked[image][1:] for image in denied}
            doubtful = [image for image in denied if len(ranked[image]) > 1]
        return ranked


def _is_a_detail(phrase: Phrase) -> bool:
    return phrase.link == ("with",) and phrase.names_something
