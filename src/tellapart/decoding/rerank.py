"""Keeps, of a speaker's candidates, the caption by which a listener best finds its image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from tellapart import progress
from tellapart.decoding.look_alikes import LookAlikes
from tellapart.decoding.speakers import Speaker
from tellapart.decoding.verdicts import Captions, Verdict
from tellapart.listeners.base import JointSpace

IMAGES_PER_PASS = 512


def merits(texts: Tensor, images: Tensor, distinct: float) -> Tensor:
    """Of each candidate, from unit vectors. ``images`` is the target and then its look-alikes."""
    scores = texts @ images.T
    own = scores[:, 0]
    return own + distinct * (own - scores[:, 1:].amax(1)) if len(images) > 1 else own


def distinctive_captions(
    speaker: Speaker,
    listener: JointSpace,
    folder: LookAlikes,
    distinct: float,
    given: Mapping[str, str] | None = None,
) -> Captions:
    """A picture is captioned once, however many copies it has, and not at all if ``given``."""
    given = given or {}
    candidates = {
        first: [given[image] for image in copies if image in given][:1]
        for first, copies in folder.copies.items()
    }
    wanted = {image: others for image, others in folder.nearest.items() if not candidates[image]}
    candidates |= speaker.candidates(wanted, varied=distinct > 0)
    ranked, verdicts = {}, {}
    for first, texts in embedded(listener, candidates):
        others, copies = folder.nearest[first], folder.copies[first]
        order, verdict = _choose(texts, folder, first, others, distinct, listener.clear_margin)
        best_first = [candidates[first][row] for row in order]
        for image in copies:
            ranked[image] = [given[image]] if image in given else best_first
            verdicts[image] = verdict if len(copies) == 1 else as_copy(verdict, image, copies)
    return Captions.of({image: ranked[image] for image in folder.images}, verdicts)


def embedded(
    listener: JointSpace, captions: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, Tensor]]:
    """Each image with the vectors of its captions, of which only a few are held at a time."""
    images = list(captions)
    with progress.task("Weighing captions", len(images)) as advance:
        for start in range(0, len(images), IMAGES_PER_PASS):
            some = images[start : start + IMAGES_PER_PASS]
            vectors = listener.embed_captions([text for image in some for text in captions[image]])
            yield from zip(some, vectors.split([len(captions[i]) for i in some]), strict=True)
            advance(len(some))


def as_copy(verdict: Verdict, image: str, copies: Sequence[str]) -> Verdict:
    twin = copies[1] if image == copies[0] else copies[0]
    return replace(verdict, look_alike=twin, confused_with=twin, margin=0.0, is_copy=True)


def _choose(
    texts: Tensor,
    folder: LookAlikes,
    image: str,
    others: Sequence[str],
    distinct: float,
    clear_margin: float,
) -> tuple[list[int], Verdict]:
    images = folder.vectors_of([image, *others])

    def ranked(strength: float) -> tuple[list[int], Verdict]:
        order = merits(texts, images, strength).argsort(descending=True, stable=True).tolist()
        order = order if distinct else sorted(order)
        if not others:
            return order, Verdict(None)
        scores = images @ texts[order[0]]
        margin, rival = float(scores[0] - scores[1:].max()), others[int(scores[1:].argmax())]
        return order, Verdict(others[0], None if margin >= clear_margin else rival, margin)

    order, verdict = ranked(distinct)
    # Where nothing tells the images apart, a push for difference would only invent one.
    return (order, verdict) if verdict.tells_apart else ranked(0)
