"""The result of scoring: every system's scores, and the signature that says how to compare them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tellapart.core.errors import ConfigError
from tellapart.scoring import latex, tables
from tellapart.scoring.metrics import column_of
from tellapart.scoring.system_scores import SystemScores

__all__ = ["FORMATS", "Scores", "SystemScores", "signature_of"]

FORMATS = ("table", "json", "csv", "markdown", "latex")


class _NoSuchScore(ConfigError, KeyError):
    __str__ = Exception.__str__  # KeyError's would put the message in quotes


@dataclass(frozen=True, repr=False)
class Scores(Mapping[str, Any]):
    """A score is ``result["cider"]`` for one system, and ``result[name]["cider"]`` for several."""

    signature: str
    systems: Sequence[SystemScores]
    skipped: dict[str, str] = field(default_factory=dict)  # why a score that was due is missing
    cautions: Sequence[str] = ()  # the warnings about captions that make a score mislead

    @property
    def headings(self) -> dict[str, str]:
        """Each score's key and its column's heading."""
        headings = {key: column_of(key).heading for key in self.systems[0].scores}
        if "ciderbtw" in headings and "similar:cider" in self.signature.split("|"):
            headings["ciderbtw"] += " (CIDEr sets)"  # far higher than with the papers' sets
        return headings

    @property
    def seeds(self) -> int:
        """The most trainings that a system's scores are the means of."""
        return max((len(own) for one in self.systems for own in one.by_seed.values()), default=1)

    def of_seed(self, name: str, place: int) -> "Scores":
        """What one training of one system scored, with no intervals."""
        system = next(system for system in self.systems if system.name == name)
        own = {key: values[place] for key, values in system.by_seed.items()} or system.scores
        signature = re.sub(r"\|seeds:[\d+]+", "", self.signature)
        return Scores(signature, [SystemScores(name, system.images, own)])

    def to_dict(self) -> dict[str, Any]:
        content = {"signature": self.signature, "systems": [s.to_dict() for s in self.systems]}
        return content | ({"skipped": dict(self.skipped)} if self.skipped else {})

    def format(
        self, style: str = "table", *, per_image: bool = False, intervals: bool = False
    ) -> str:
        """The scores as text in one of ``FORMATS``, with a row for each system or each image.

        LaTeX shows intervals only if ``intervals`` asks for them.
        """
        if style not in FORMATS:
            raise ConfigError(f"There is no format {style!r}. Choose from: {', '.join(FORMATS)}.")
        if per_image and not self.systems[0].per_image:
            raise ConfigError("These scores hold none for each image. Score with per_image=True.")
        if style == "json":
            return json.dumps(self.to_dict(), indent=1)
        if style == "csv":
            return tables.csv(self.systems, self.signature, per_image=per_image)
        if style == "latex" and not per_image:
            return latex.of_systems(self.systems, self.headings, self.signature, intervals)
        rows = tables.image_rows if per_image else tables.system_rows
        write = {"table": tables.plain, "markdown": tables.markdown, "latex": latex.of_rows}[style]
        return write(rows(self.systems, self.headings), self.signature)

    def __repr__(self) -> str:
        return self.format()

    def __getitem__(self, key: str) -> Any:
        first = self.systems[0]
        if len(self.systems) == 1 and key in first.scores:
            return first[key]
        for system in self.systems:
            if system.name == key:
                return system
        if key in first.scores:
            raise _NoSuchScore(f"There are several systems. Name one: [{first.name!r}][{key!r}].")
        raise _NoSuchScore(self.skipped.get(key, f"{key!r} is not one of: {', '.join(self)}."))

    def __iter__(self) -> Iterator[str]:
        if len(self.systems) == 1:
            return iter(self.systems[0].scores)
        return (system.name for system in self.systems)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def signature_of(settings: Mapping[str, object]) -> str:
    """``name:value|name:value``, in characters that mean nothing in any of our formats."""
    values = (re.sub(r"[^\w./+-]", "_", str(value)) for value in settings.values())
    return "|".join(f"{name}:{value}" for name, value in zip(settings, values, strict=True))
