"""What the scores say, in words that a newcomer can read, and by measures that nonsense loses."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tellapart.scoring.metrics import RECALL
from tellapart.scoring.scores import Scores, SystemScores
from tellapart.scoring.tables import SIGNIFICANCE

# Measures of telling apart, the most direct first, and what each counts.
_TELLING = {
    "lookalike": "lead a judge to the right image among its look-alikes",
    "cider_pick": "fit their own image's references better than any look-alike's",
    "r1": "lead a judge to the right image among all the images",
}
_COSTS = {
    "cider": ("agreement with the references (CIDEr)", 1, ""),
    "chair_s": ("the share of captions that invent an object", -1, "%"),
    "object_recall": ("the share of true objects named", 1, "%"),
}
FEW_IMAGES = 100


def opening(scores: Scores, names: Collection[str]) -> list[str]:
    """Which of these systems tells images apart better, how sure that is, and at what cost."""
    first, *others = (system for system in scores.systems if system.name in names)
    keys = [key for key in _TELLING if all(key in one.scores for one in [first, *others])]
    if not keys:
        unknown = "Nothing here measures how well the captions tell images apart."
        mend = "That takes references, or the images and a judge."
        return [unknown, mend, *(_cost(first, other) for other in others)]
    key = keys[0]
    if not others:
        return [
            f"{first[key]:.1f}% of the captions of “{first.name}” {_TELLING[key]}.",
            "With {:,} images, the true share is likely between {:.1f}% and {:.1f}%.".format(
                first.images, *first.intervals[key]
            )
            if key in first.intervals
            else "",
            "Add a second system to compare it with.",
        ]
    best = max(others, key=lambda system: system[key])
    against = [k for k in keys if change(best, k) * change(best, key) < 0]
    return [
        _winner(first, best, key),
        f"“{best.name}” is the best of {len(others)} rivals to “{first.name}”." * (len(others) > 1),
        f"{best[key]:.1f}% of the captions of “{best.name}” {_TELLING[key]}, against "
        f"{first[key]:.1f}% for “{first.name}”.",
        _sureness(best, key, scores.seeds),
        *(f"By {scores.headings[other]}, it is the other way round." for other in against),
        _cost(first, best),
    ]


def change(system: SystemScores, key: str) -> int:
    """1 or -1 if the score surely rose or fell from the first system's, and otherwise 0."""
    if system.p_values.get(key, 1) >= SIGNIFICANCE:
        return 0
    return 1 if system.differences[key] > 0 else -1


def _winner(first: SystemScores, other: SystemScores, key: str) -> str:
    if not change(other, key):
        return (
            f"Neither “{other.name}” nor “{first.name}” clearly tells similar images apart better."
        )
    better, worse = (other, first) if change(other, key) > 0 else (first, other)
    return f"“{better.name}” tells similar images apart better than “{worse.name}”."


def _sureness(system: SystemScores, key: str, seeds: int) -> str:
    if key not in system.difference_intervals:
        return "No test says whether that is chance."
    low, high = sorted(end * (change(system, key) or 1) for end in system.difference_intervals[key])
    verdict = "is unlikely to be chance" if change(system, key) else "could be chance"
    few = f", and {system.images} images are few" * (system.images < FEW_IMAGES)
    over = f", over {seeds} trainings of each and the images" * (seeds > 1)
    return (
        f"The gap {verdict}: it is between {low:z.1f} and {high:z.1f} points "
        f"(95% interval{over}){few}."
    )


def _cost(first: SystemScores, other: SystemScores) -> str:
    parts, signs = [], set()
    for key, (meaning, direction, unit) in _COSTS.items():
        if key in first.scores and key in other.scores:
            doubt = "" if change(other, key) else ", which could be chance"
            parts.append(
                f"{meaning} goes from {first[key]:.1f}{unit} to {other[key]:.1f}{unit}{doubt}"
            )
            signs.add(direction * change(other, key))
    if not parts:
        return f"Nothing here checks that the captions of “{other.name}” are true."
    cost = "has a cost in accuracy" if -1 in signs else "has no clear cost in accuracy"
    return f"Choosing “{other.name}” {cost}: {'; '.join(parts)}."


@dataclass(frozen=True)
class Merit:
    """One caption's worth, by which the gallery finds the improved and the worsened."""

    name: str
    meaning: str
    keys: tuple[str, ...]
    of: Callable[[Mapping[str, Any]], float]


def _object_f1(own: Mapping[str, float]) -> float:
    precision, recall = 100 - own["chair_i"], own["object_recall"]
    return 2 * precision * recall / (precision + recall) if recall else 0.0


_MERITS = (
    Merit(
        "Distinct CIDEr",
        "CIDEr, halved unless it fits its own image better than each look-alike",
        ("cider", "cider_pick"),
        lambda own: own["cider"] * (1 if own["cider_pick"] else 0.5),
    ),
    Merit(
        "CIDEr", "agreement with its own image's references", ("cider",), lambda own: own["cider"]
    ),
    Merit(
        "Object F1",
        "F1 score for naming the image's true objects and no others",
        ("chair_i", "object_recall"),
        _object_f1,
    ),
    Merit(
        "Recall",
        "mean of R@1, R@5 and R@10, which says how high the judge ranks its image",
        RECALL,
        lambda own: sum(own[key] for key in RECALL) / len(RECALL),
    ),
)
_LEAST_CIDER = 1  # long captions all get less, whatever they say


def merit_among(systems: Collection[SystemScores]) -> Merit | None:
    """The first measure that these systems have for each image, and that can tell them apart."""
    known = [
        merit
        for merit in _MERITS
        if all(one.per_image and set(merit.keys) <= set(one.scores) for one in systems)
    ]
    if all(one.scores.get("cider", 0) < _LEAST_CIDER for one in systems):
        known.sort(key=lambda merit: "cider" in merit.keys)
    return known[0] if known else None
