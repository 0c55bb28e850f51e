"""Keeps, of a speaker's candidates, the caption by which a listener best finds its image."""

from collections.abc import Iterator, Mapping, Sequence

from torch import Tensor

from tellapart.captioning.backends import Speaker
from tellapart.captioning.backends.trained import BeamSpeaker, best_captions
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.verdicts import Captions, judged
from tellapart.core import progress
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.features.images import Features
from tellapart.models.listeners.base import JointSpace

IMAGES_PER_PASS = 512


def merits(texts: Tensor, images: Tensor, distinct: float) -> Tensor:
    """Of each candidate, from unit vectors. ``images`` is the target and then its look-alikes."""
    scores = texts @ images.T
    own = scores[:, 0]
    return own + distinct * (own - scores[:, 1:].amax(1)) if len(images) > 1 else own


def distinctive_captions(
    speaker: Speaker,
    listener: JointSpace,
    look_alikes: LookAlikes,
    distinct: float,
    given: Mapping[str, str] | None = None,
    rivals: str = "look_alikes",
) -> Captions:
    """A picture is captioned once, however many copies it has, and not at all if ``given``.

    A caption's lead is over its image's look-alikes, or over ``"all"`` other pictures.
    """
    given = given or {}
    candidates = {
        first: [given[image] for image in copies if image in given][:1]
        for first, copies in look_alikes.copies.items()
    }
    wanted = {
        image: others for image, others in look_alikes.nearest.items() if not candidates[image]
    }
    candidates |= speaker.candidates(wanted, varied=distinct > 0)
    ranked, chosen = {}, {}
    for first, texts in embedded(listener, candidates):
        others = (
            look_alikes.fitting(first, texts) if rivals == "all" else look_alikes.nearest[first]
        )
        group = look_alikes.vectors_of([first, *others])
        order = _ranked(texts, group, distinct, listener.clear_margin)
        vector = texts[order[0]].clone()  # a view would keep all candidates' vectors
        for image in look_alikes.copies[first]:
            own = [given[image]] if image in given else [candidates[first][row] for row in order]
            ranked[image], chosen[image] = own, vector
    in_order = {image: ranked[image] for image in look_alikes.images}
    return Captions.of(in_order, judged(look_alikes, chosen, listener.clear_margin))


def audit(listener: JointSpace, look_alikes: LookAlikes, captions: Mapping[str, str]) -> Captions:
    """Verdicts on captions that exist. No listener chose them, so any lead counts."""
    texts = {image: [text] for image, text in captions.items()}
    vectors = {image: own[0] for image, own in embedded(listener, texts)}
    return Captions.of(texts, judged(look_alikes, vectors, 0.0))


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


def _ranked(texts: Tensor, group: Tensor, distinct: float, clear_margin: float) -> list[int]:
    if not distinct:
        return list(range(len(texts)))
    order = merits(texts, group, distinct).argsort(descending=True, stable=True)
    own, *others = (group @ texts[order[0]]).tolist()
    if others and own - max(others) < clear_margin:
        # Where nothing tells the images apart, a push for difference would only invent one.
        order = merits(texts, group, 0).argsort(descending=True, stable=True)
    return order.tolist()


def captions_of(model: TrainedModel, features: Features) -> dict[str, str]:
    """What `caption` gives for these images with this model."""
    decoding = model.config.decoding
    if not decoding.distinct or model.listener is None:
        return best_captions(model, features)
    look_alikes = LookAlikes(list(features.keys), model.listener.embed_images(features))
    speaker = BeamSpeaker([model], [features], decoding.beam)
    return distinctive_captions(
        speaker, model.listener, look_alikes, decoding.distinct, rivals=decoding.rivals
    )
