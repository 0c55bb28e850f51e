"""A trained model's beams as text, for any number of images, a batch at a time."""

import math
from collections.abc import Mapping, Sequence

import torch

from tellapart import progress
from tellapart.captioners.folder import TrainedModel
from tellapart.compute import processes
from tellapart.decoding.contrast import Contrast
from tellapart.decoding.ensemble import Ensemble
from tellapart.decoding.search import Stepper, beam
from tellapart.errors import ModelError
from tellapart.vision.features import Features


@torch.no_grad()
def beam_captions(
    models: Sequence[TrainedModel],
    features: Sequence[Features],
    width: int,
    look_alikes: Mapping[str, Sequence[str]],
    contrast: float = 0.0,
) -> dict[str, list[str]]:
    """The beam of each image in ``look_alikes``, best first.

    Several models, each with its own features, act as one.
    """
    first = models[0]
    if any(model.vocabulary.words != first.vocabulary.words for model in models):
        raise ModelError(
            "The models of an ensemble must share a vocabulary. "
            "Train them on the same data with the same text.min_count."
        )
    groups = [[image, *others] if contrast else [image] for image, others in look_alikes.items()]
    group = max(map(len, groups), default=1)
    ensemble = Ensemble([model.captioner.eval() for model in models])
    stepper: Stepper = Contrast(ensemble, group, contrast) if contrast else ensemble
    max_words = max(model.config.text.max_words for model in models)
    size = max(1, first.captioner.captions_per_pass // (width * group))
    passes = processes.share([groups[at : at + size] for at in range(0, len(groups), size)])
    beams = []
    with progress.task("Captioning", sum(map(len, passes))) as advance:
        for batch in passes:
            images = [image for members in batch for image in members]
            pairs = zip(ensemble.members, features, strict=True)
            found = beam(stepper, [m.encode(own.of(images)) for m, own in pairs], width, max_words)
            for tokens, scores in zip(found.tokens.tolist(), found.log_probs.tolist(), strict=True):
                possible = [row for row, p in zip(tokens, scores, strict=True) if p != -math.inf]
                beams.append([first.codec.decode(row) for row in possible])
            advance(len(batch))
    return dict(zip(look_alikes, processes.gathered(beams), strict=True))


def best_captions(model: TrainedModel, features: Features) -> dict[str, str]:
    alone = dict.fromkeys(features.keys, ())
    beams = beam_captions([model], [features], model.config.decoding.beam, alone)
    return {image: captions[0] for image, captions in beams.items()}
