"""Our own captioners' beams as text, a batch of images at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from operator import itemgetter

import torch

from tellapart.core import progress
from tellapart.core.errors import ModelError
from tellapart.models import distributed
from tellapart.models.batches import Batcher, Job
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.decoding.contrast import Contrast
from tellapart.models.decoding.ensemble import Ensemble
from tellapart.models.decoding.guide import Guided
from tellapart.models.decoding.search import Hypotheses, Stepper, beam
from tellapart.models.features.images import Features
from tellapart.text.codec import Codec
from tellapart.text.sentences import stutters

CONTRASTS = (0.5, 1.0, 2.0)
GPU_GAIN = 8  # times the captions of a CPU's pass


@torch.no_grad()
def beam_captions(
    models: Sequence[TrainedModel],
    features: Sequence[Features],
    width: int,
    look_alikes: Mapping[str, Sequence[str]],
    contrast: float = 0.0,
    guide: float = 0.0,
) -> dict[str, list[str]]:
    """The beam of each image in ``look_alikes``, best first.

    Several models, each with its own features, act as one. The first one's listener guides.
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
    words = guide * first.listener.word_directions() if guide and first.listener else None
    max_words = max(model.config.text.max_words for model in models)
    size = max(1, first.captioner.captions_per_pass // (width * group))
    job, batcher = Job("captioning", size, GPU_GAIN * size), Batcher(features[0].device)

    def search(batch: Sequence[list[str]]) -> list[list[str]]:
        images = [image for members in batch for image in members]
        pairs = zip(ensemble.members, features, strict=True)
        memory = [member.encode(own.of(images)) for member, own in pairs]
        speaker = stepper
        if first.listener and words is not None:
            targets = first.listener.image_vectors(features[0].of(own[0] for own in batch))
            speaker = Guided(stepper, targets @ words.T)
        return list(_texts(beam(speaker, memory, width, max_words), first.codec))

    def search_all(passes: Sequence[list[list[str]]]) -> list[list[str]]:
        beams: list[list[str]] = []
        with progress.task("Captioning", sum(map(len, passes))) as advance:
            for some in passes:
                for found in batcher.run(job, some, search, itemgetter(0)):
                    beams += found
                    advance(len(found))
        return beams

    # Cut before they are shared out, so that the number of processes changes no batch.
    per_pass = min(distributed.all_gather([batcher.size(job)]))
    passes = [groups[at : at + per_pass] for at in range(0, len(groups), per_pass)]
    return dict(zip(look_alikes, distributed.shard(passes, search_all), strict=True))


def _texts(found: Hypotheses, codec: Codec) -> Iterator[list[str]]:
    for rows, scores in zip(found.tokens.tolist(), found.log_probs.tolist(), strict=True):
        yield [codec.decode(row) for row, p in zip(rows, scores, strict=True) if p != -math.inf]


def best_captions(model: TrainedModel, features: Features, guide: float = 0.0) -> dict[str, str]:
    alone = dict.fromkeys(features.keys, ())
    beams = beam_captions([model], [features], model.config.decoding.beam, alone, guide=guide)
    return {image: captions[0] for image, captions in beams.items()}


@dataclass(frozen=True)
class BeamSpeaker:
    """Our own captioners: the plain beam, a wider one, and beams under contrast."""

    models: Sequence[TrainedModel]
    features: Sequence[Features]
    width: int

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        """The plain beam's best comes first. Without ``varied``, there is only that beam."""
        decoding, searches = self.models[0].config.decoding, [(self.width, 0.0)]
        if varied and decoding.wide_beam > self.width:
            searches.append((decoding.wide_beam, 0.0))
        if varied and decoding.contrast and any(look_alikes.values()):
            searches += [(self.width, strength) for strength in CONTRASTS]
        beams = [
            beam_captions(self.models, self.features, width, look_alikes, strength, decoding.guide)
            for width, strength in searches
        ]
        offered = {
            image: list(dict.fromkeys(caption for found in beams for caption in found[image]))
            for image in look_alikes
        }
        if not (varied and decoding.drop_stutters):
            return offered
        # A listener does not mind "a dog is playing with a dog", and may even prefer it.
        return {image: list(filterfalse(stutters, own)) or own for image, own in offered.items()}
