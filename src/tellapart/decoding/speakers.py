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
    """Our own captioners: the plain beam, and beams under contrast."""

    models: Sequence[TrainedModel]
    features: Sequence[Features]
    width: int

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        strengths = (0.0, *CONTRASTS) if varied and any(look_alikes.values()) else (0.0,)
        beams = [
            beam_captions(self.models, self.features, self.width, look_alikes, strength)
            for strength in strengths
        ]
        return {
            image: list(dict.fromkeys(caption for found in beams for caption in found[image]))
            for image in look_alikes
        }
