"""Speakers offer candidate captions, for a listener to choose from."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class Speaker(Protocol):
    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        """Captions for each image in ``look_alikes``, the model's plain one first.

        Without ``varied``, only what plain decoding gives.
        """
