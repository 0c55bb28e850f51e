"""One system's scores."""

import json
from dataclasses import dataclass, field
from typing import Any

Interval = tuple[float, float]
_ALWAYS = ("name", "images", "scores")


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
    against: str = ""  # the system of the differences and p-values, if not the first
    by_seed: dict[str, list[float]] = field(default_factory=dict)  # where ``scores`` are means
    groups: dict[str, "SystemScores"] = field(default_factory=dict)  # of the images, with ``by``
    per_image: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)  # id, then key

    def __getitem__(self, key: str) -> float:
        return self.scores[key]

    def to_dict(self) -> dict[str, Any]:
        """As JSON has it, without the optional parts that are empty."""
        return dict(json.loads(json.dumps(self, default=_filled_parts)))


def _filled_parts(system: SystemScores) -> dict[str, Any]:
    return {name: part for name, part in vars(system).items() if part or name in _ALWAYS}
