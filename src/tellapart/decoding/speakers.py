"""Speakers offer candidate captions, for a listener to choose from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from tellapart.captioners.folder import TrainedModel
from tellapart.decoding.captions import beam_captions
from tellapart.vision.features import Features

CONTRASTS = (0.5, 1.0, 2.0)


class Speaker(Protocol):
    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        """Captions for each image in ``look_alikes``, the model's plain one first.

        Without ``varied``, only what plain decoding gives.
        """


@dataclass(frozen=True)
class BeamSpeaker:
    """Our own captioners: the plain beam, a wider one, and beams under contrast."""

    models: Sequence[TrainedModel]
    features: Sequence[Features]
    width: int

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        decoding, searches = self.models[0].config.decoding, [(self.width, 0.0)]
        if varied and decoding.wide_beam > self.width:
            searches.append((decoding.wide_beam, 0.0))
        if varied and decoding.contrast and any(look_alikes.values()):
            searches += [(self.width, strength) for strength in CONTRASTS]
        beams = [
            beam_captions(self.models, self.features, width, look_alikes, strength)
            for width, strength in searches
        ]
        return {
            image: list(dict.fromkeys(caption for found in beams for caption in found[image]))
            for image in look_alikes
        }
