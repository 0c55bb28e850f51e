"""Orders an image's candidate captions by how well a listener finds the image from each."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from tellapart.core import progress
from tellapart.core.config.schema import DecodingConfig
from tellapart.models.beams import BeamSpeaker, best_captions
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.features.images import Features
from tellapart.models.listeners.base import JointSpace
from tellapart.models.listeners.look_alikes import LookAlikes

IMAGES_PER_PASS = 512


def merits(texts: Tensor, images: Tensor, distinct: float) -> Tensor:
    """Of each candidate, from unit vectors. ``images`` is the target and then its look-alikes."""
    scores = texts @ images.T
    own = scores[:, 0]
    return own + distinct * (own - scores[:, 1:].amax(1)) if len(images) > 1 else own


def reranked(
    listener: JointSpace,
    look_alikes: LookAlikes,
    candidates: Mapping[str, Sequence[str]],
    distinct: float,
    decoding: DecodingConfig | None = None,
) -> dict[str, list[str]]:
    """A caption's lead is over its image's look-alikes, or over ``"all"`` other pictures."""
    decoding = decoding or DecodingConfig()
    ranked = {image: list(own) for image, own in candidates.items()}
    open_choices = {image: own for image, own in ranked.items() if distinct and len(own) > 1}
    for image, texts in embedded(listener, open_choices):
        is_all, first = decoding.rivals == "all", look_alikes.first_of[image]
        others = look_alikes.fitting(first, texts) if is_all else look_alikes.nearest[first]
        group = look_alikes.vectors_of([image, *others])
        # Far down a beam, what pleases the listener is often no good sentence.
        costs = decoding.rank_cost * torch.arange(len(texts), device=texts.device).log1p()
        order = _order(texts, group, distinct, listener.clear_margin, costs)
        ranked[image] = [candidates[image][row] for row in order]
    return ranked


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


def _order(
    texts: Tensor, group: Tensor, distinct: float, clear_margin: float, costs: Tensor
) -> list[int]:
    order = (merits(texts, group, distinct) - costs).argsort(descending=True, stable=True)
    own, *others = (group @ texts[order[0]]).tolist()
    if others and own - max(others) < clear_margin:
        # Where nothing tells the images apart, a push for difference would only invent one.
        order = (merits(texts, group, 0) - costs).argsort(descending=True, stable=True)
    return order.tolist()


def captions_of(model: TrainedModel, features: Features) -> dict[str, str]:
    """What `caption` gives for these images with this model."""
    decoding = model.config.decoding
    if not decoding.distinct or model.listener is None:
        return best_captions(model, features, decoding.guide)
    look_alikes = LookAlikes(list(features.keys), model.listener.embed_images(features))
    beams = BeamSpeaker([model], [features], decoding.beam).candidates(look_alikes.nearest, True)
    ranked = reranked(model.listener, look_alikes, beams, decoding.distinct, decoding)
    return {image: ranked[look_alikes.first_of[image]][0] for image in look_alikes.images}
