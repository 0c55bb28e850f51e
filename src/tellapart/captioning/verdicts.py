"""Captions, and whether each tells its image from the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from tellapart.captioning.look_alikes import LookAlikes
from tellapart.text.tokenizer import tokenize


@dataclass(frozen=True)
class Verdict:
    """Whether one caption tells its image from the others, and why."""

    look_alike: str | None  # the nearest other image
    confused_with: str | None = None  # an image that the caption fits about as well
    margin: float | None = None  # the cosine with its own image, minus the best with another
    is_copy: bool = False  # `look_alike` is the same picture
    reason: str | None = None  # a claim that holds here and not of `look_alike`
    unsupported: tuple[str, ...] = ()  # the claims that its own picture does not bear out

    @property
    def tells_apart(self) -> bool:
        return self.confused_with is None

    def __str__(self) -> str:
        doubts = f"; not borne out: {', '.join(self.unsupported)}" if self.unsupported else ""
        return self._difference() + doubts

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


def judged(
    look_alikes: LookAlikes, texts: Mapping[str, Tensor], clear_margin: float
) -> dict[str, Verdict]:
    """From the vector of each image's caption, against every other image of the folder."""
    verdicts = {}
    for image, rival, margin in look_alikes.rivals(texts):
        first = look_alikes.first_of[image]
        if twin := next((copy for copy in look_alikes.copies[first] if copy != image), None):
            verdicts[image] = Verdict(twin, twin, 0.0, is_copy=True)
        elif others := look_alikes.nearest[first]:
            verdicts[image] = Verdict(others[0], None if margin > clear_margin else rival, margin)
        else:
            verdicts[image] = Verdict(None)
    return verdicts


class Captions(dict[str, str]):
    """Each image's caption by name, with its ``verdicts`` and its ``candidates``, best first."""

    verdicts: dict[str, Verdict]
    candidates: dict[str, list[str]]
    skipped: Sequence[str] = ()  # the images that could not be read

    @classmethod
    def of(cls, candidates: Mapping[str, list[str]], verdicts: Mapping[str, Verdict]) -> "Captions":
        captions = cls({image: ranked[0] for image, ranked in candidates.items()})
        captions.candidates, captions.verdicts = dict(candidates), dict(verdicts)
        # Whatever a listener hears, one sentence cannot pick out two images.
        sharing: dict[tuple[str, ...], list[str]] = {}
        for image, caption in captions.items():
            sharing.setdefault(tuple(tokenize(caption)), []).append(image)
        for images in (images for images in sharing.values() if len(images) > 1):
            for image in (image for image in images if verdicts[image].tells_apart):
                other = images[1] if image == images[0] else images[0]
                captions.verdicts[image] = replace(verdicts[image], confused_with=other)
        return captions
