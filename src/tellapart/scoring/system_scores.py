"""One system's scores."""

from dataclasses import dataclass, field
from typing import Any

Interval = tuple[float, float]


@dataclass(frozen=True)
class SystemScores:
    """Scores are x 100 and unrounded. Differences and p-values are against the first system."""

    name: str
    images: int
    scores: dict[str, float]
    intervals: dict[str, Interval] = field(default_factory=dict)
    differences: dict[str, float] = field(default_factory=dict)
    difference_intervals: dict[str, Interval] = field(default_factory=dict)
    p_values: dict[str, float] = field(default_factory=dict)
    per_image: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)  # id, then key
    by_seed: dict[str, list[float]] = field(default_factory=dict)  # where ``scores`` are means
    groups: dict[str, "SystemScores"] = field(default_factory=dict)  # of the images, with ``by``
    against: str = ""  # the system of the differences and p-values, if not the first

    def __getitem__(self, key: str) -> float:
        return self.scores[key]

    def to_dict(self) -> dict[str, Any]:
        optional = {
            "intervals": {key: list(ends) for key, ends in self.intervals.items()},
            "against": self.against,
            "differences": dict(self.differences),
            "difference_intervals": {k: list(v) for k, v in self.difference_intervals.items()},
            "p_values": dict(self.p_values),
            "by_seed": {key: list(values) for key, values in self.by_seed.items()},
            "groups": {group: own.to_dict() for group, own in self.groups.items()},
            "per_image": {image: dict(scores) for image, scores in self.per_image.items()},
        }
        always = {"name": self.name, "images": self.images, "scores": dict(self.scores)}
        return always | {part: content for part, content in optional.items() if content}
