"""Captions, with how likely each is to be true and whether it tells its image from the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

DOUBTFUL = 0.65  # a caption with less confidence deserves a look


@dataclass(frozen=True)
class Verdict:
    look_alike: str | None  # the nearest other image
    confused_with: str | None = None  # an image that the caption fits about as well
    margin: float | None = None  # the cosine with its own image, minus the best with another
    is_copy: bool = False  # `look_alike` is the same picture
    reason: str | None = None  # words of the caption that `look_alike`'s caption lacks
    unsupported: tuple[str, ...] = ()  # the words of a doubtful caption at which its odds fall
    confidence: float | None = None  # the chance that it is wholly true, if it was checked

    @property
    def tells_apart(self) -> bool:
        return self.confused_with is None

    @property
    def is_doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < DOUBTFUL

    def __str__(self) -> str:
        sure = "" if self.confidence is None else f"; confidence {self.confidence:.2f}"
        doubts = f"; doubtful: {', '.join(self.unsupported)}" if self.unsupported else ""
        return self._difference() + sure + doubts

    def _difference(self) -> str:
        if self.look_alike is None:
            return "no look-alike"
        if self.is_copy:
            return f"the same picture as {self.look_alike}"
        if self.confused_with is None:
            return f"told apart from {self.look_alike}" + (
                f" by: {self.reason}" if self.reason else ""
            )
        nearest = f" (nearest: {self.look_alike})" if self.look_alike != self.confused_with else ""
        return f"not told apart from {self.confused_with}{nearest}"


class Captions(dict[str, str]):
    """Each image's caption by name, with its ``verdicts`` and its ``candidates``, best first."""

    verdicts: dict[str, Verdict]
    candidates: dict[str, list[str]]
    skipped: Sequence[str] = ()  # the images that got no caption
    failed: Sequence[str] = ()  # those of them on which the model or the server failed

    @classmethod
    def of(cls, candidates: Mapping[str, list[str]], verdicts: Mapping[str, Verdict]) -> "Captions":
        captions = cls({image: ranked[0] for image, ranked in candidates.items()})
        captions.candidates, captions.verdicts = dict(candidates), dict(verdicts)
        return captions
