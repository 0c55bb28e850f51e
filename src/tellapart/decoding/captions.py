"""Captions as text for any number of images, a batch at a time."""

import math
from collections.abc import Sequence

import torch

from tellapart import progress
from tellapart.captioners.folder import TrainedModel
from tellapart.decoding.ensemble import Ensemble
from tellapart.decoding.search import beam
from tellapart.errors import ModelError
from tellapart.text.detokenize import detokenize
from tellapart.vision.features import Features

CAPTIONS_PER_PASS = 300


@torch.no_grad()
def beam_captions(
    models: Sequence[TrainedModel], features: Sequence[Features], width: int
) -> dict[str, list[str]]:
    """Each image's beam, best first. Several models, each with its own features, act as one."""
    vocabulary = models[0].vocabulary
    if any(model.vocabulary.words != vocabulary.words for model in models):
        raise ModelError(
            "The models of an ensemble must share a vocabulary. "
            "Train them on the same data with the same text.min_count."
        )
    ensemble = Ensemble([model.captioner.eval() for model in models])
    max_words = max(model.config.text.max_words for model in models)
    size = max(1, CAPTIONS_PER_PASS // width)
    beams = []
    with progress.task("Captioning", len(features[0])) as advance:
        for batches in zip(*(own.batches(size) for own in features), strict=True):
            memory = [m.encode(batch) for m, batch in zip(ensemble.members, batches, strict=True)]
            found = beam(ensemble, memory, width, max_words)
            for tokens, scores in zip(found.tokens.tolist(), found.log_probs.tolist(), strict=True):
                possible = [row for row, p in zip(tokens, scores, strict=True) if p != -math.inf]
                beams.append([detokenize(vocabulary.decode(row)) for row in possible])
            advance(len(found.tokens))
    return dict(zip(features[0].keys, beams, strict=True))


def best_captions(model: TrainedModel, features: Features) -> dict[str, str]:
    beams = beam_captions([model], [features], model.config.decoding.beam)
    return {image: captions[0] for image, captions in beams.items()}
