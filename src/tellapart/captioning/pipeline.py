"""A folder to captions, a lot at a time: candidates, checks, choice, and then verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tellapart.captioning.candidates import Writer
from tellapart.captioning.checks import Checker, probability
from tellapart.captioning.judging import Judge
from tellapart.captioning.verdicts import DOUBTFUL, Captions
from tellapart.core import progress
from tellapart.core.config.schema import DecodingConfig
from tellapart.models.beams import BeamSpeaker
from tellapart.models.rerank import reranked

NEARLY_AS_SURE = 0.5  # in log-odds, below the surest candidate

Texts = Mapping[str, str]  # by image
Candidates = dict[str, list[str]]


@dataclass
class Pipeline:
    writer: Writer | BeamSpeaker
    judge: Judge
    distinct: float
    translate: Callable[[Texts], Texts] | None = None
    _taken: set[str] = field(default_factory=set)

    def captions(self, given: Texts, on_lot: Callable[[Texts], object]) -> Captions:
        """A picture is captioned once, however many copies it has, and not at all if ``given``."""
        look_alikes, checker = self.judge.look_alikes, self.judge.checker
        given = {image: given[image] for image in look_alikes.images if image in given}
        copies = self._copies()
        first_of = {image: first for first, own in copies.items() for image in own}

        def for_copies(texts: Texts) -> dict[str, str]:
            return {
                i: text for first, text in texts.items() for i in copies[first] if i not in given
            }

        kept = {first_of[image]: text for image, text in reversed(given.items())}
        self._taken |= set(kept.values())
        # A kept caption is checked if that costs little, as when a stopped job goes on.
        checked = checker.checker.met(given) if checker and not self.translate else []
        ranked, final = {first: [text] for first, text in kept.items()}, dict(kept)
        on_lot(for_copies(kept))
        wanted = [first for first in copies if first not in kept]
        with progress.task("Writing captions", len(wanted)) as advance:
            for lot in self._lots(wanted):
                ranked |= (found := self._ranked(lot))
                best = {image: own[0] for image, own in found.items()}
                final |= (done := self.translate(best) if self.translate else best)
                on_lot(for_copies(done))
                advance(len(lot))
        new = for_copies(final)
        english = {image: ranked[first_of[image]] for image in new}
        texts = given | {image: own[0] for image, own in english.items()}
        verdicts = self.judge.verdicts(texts, [*checked, *new], self.judge.listener.clear_margin)
        in_order = [image for image in look_alikes.images if image in texts]
        return Captions.of(
            {i: [given[i]] if i in given else [new[i], *english[i][1:]] for i in in_order},
            {image: verdicts[image] for image in in_order},
        )

    def _lots(self, images: Sequence[str]) -> Sequence[Sequence[str]]:
        """Our own models are quick, and in one lot their batches are those of `run`."""
        if isinstance(self.writer, Writer):
            return self.writer.replies.lots(images)
        return [images] if images else []

    def _ranked(self, images: Sequence[str]) -> Candidates:
        """Each image's caption, and then those that lost. One that got no sentence is left out."""
        writer, look_alikes = self.writer, self.judge.look_alikes
        if isinstance(writer, BeamSpeaker):
            beams = writer.candidates(
                {i: look_alikes.nearest[i] for i in images}, self.distinct > 0
            )
            written = {i: worded for i, own in beams.items() if (worded := [*filter(None, own)])}
            return self._chosen(written, writer.models[0].config.decoding)
        chosen, parts = self._chosen(writer.candidates(images)), writer.parts(images)
        if self.judge.checker and writer.style.parts:
            offered = {image: [*parts[image], *chosen.get(image, ())] for image in images}
            parts = _true_parts(self.judge.checker, offered, chosen)
        ranked = {}
        for image in images:
            best, *rest = chosen.get(image) or parts[image][:1] or [""]
            if best:
                others = (writer.with_context(image, text) for text in rest)
                ranked[image] = [writer.composed(image, [best, *parts[image]]), *others]
        return ranked

    def _chosen(self, candidates: Candidates, decoding: DecodingConfig | None = None) -> Candidates:
        """Of the sentences nearly as sure as the surest, the listener takes the most telling."""
        listener, look_alikes = self.judge.listener, self.judge.look_alikes
        if not self.judge.checker:
            return reranked(listener, look_alikes, candidates, self.distinct, decoding)
        logits = self.judge.checker.logits((i, text) for i in candidates for text in candidates[i])
        sure, rest = {}, {}
        for image, own in candidates.items():
            odds = {text: logits[image, text] for text in own}
            own = sorted(own, key=odds.__getitem__, reverse=True)
            sure[image] = [text for text in own if odds[text] >= odds[own[0]] - NEARLY_AS_SURE]
            rest[image] = own[len(sure[image]) :]
        ranked = reranked(listener, look_alikes, sure, self.distinct, decoding)
        return {
            image: [*self._preferred(image, own), *rest[image]] for image, own in ranked.items()
        }

    def _preferred(self, image: str, ranked: list[str]) -> list[str]:
        """First what holds the user's words, and what no other image has."""
        ranked = sorted(ranked, key=self._taken.__contains__)
        if isinstance(writer := self.writer, Writer):
            ranked.sort(key=lambda text: not writer.holds_context(image, text))
        self._taken.add(ranked[0])
        return ranked

    def _copies(self) -> Candidates:
        """By the first of each. Two products that share a photograph do not share a caption."""
        look_alikes, groups = self.judge.look_alikes, dict[object, list[str]]()
        known = self.writer.known if isinstance(self.writer, Writer) else {}
        for image in look_alikes.images:
            groups.setdefault((look_alikes.first_of[image], known.get(image)), []).append(image)
        return {own[0]: own for own in groups.values()}


def _true_parts(checker: Checker, parts: Candidates, chosen: Candidates) -> Candidates:
    """An image that would have nothing keeps its surest part, however doubtful."""
    logits = checker.logits((image, part) for image, own in parts.items() for part in own)
    true = {}
    for image, own in parts.items():
        chances = {part: probability(logits[image, part]) for part in own}
        least = DOUBTFUL if image in chosen else min(DOUBTFUL, max(chances.values(), default=0))
        true[image] = [part for part, chance in chances.items() if chance >= least]
    return true
