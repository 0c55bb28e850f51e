"""What the scores say, in words that a newcomer can read, and by measures that nonsense loses."""

from collections.abc import Collection, Mapping, Sequence

from tellapart.scoring.metrics import column_of
from tellapart.scoring.scores import Scores, SystemScores
from tellapart.scoring.tables import SIGNIFICANCE

# Measures of telling apart, the most direct first, and what each counts.
_TELLING = {
    "lookalike": "lead a judge to the right image among its look-alikes",
    "r1": "lead a judge to the right image among all the images",
    "cider_pick": "fit their own image's references better than any look-alike's",
}
_COSTS = {
    "cider": ("agreement with the references (CIDEr)", ""),
    "chair_s": ("the share of captions that invent an object", "%"),
    "object_recall": ("the share of true objects named", "%"),
    "faithfulness": ("a checker's confidence (faithfulness)", ""),
}
_MINOR_COSTS = "bleu1 bleu2 bleu3 bleu4 rouge_l meteor spice clipscore chair_i".split()  # noqa: SIM905
FEW_IMAGES = 100


def opening(scores: Scores, names: Collection[str], too_long: Sequence[str] = ()) -> list[str]:
    """Which of these systems tells images apart better, how sure that is, and at what cost."""
    first, *others = (system for system in scores.systems if system.name in names)
    fair = {key: name for key, name in scores.headings.items() if not is_unfair(key, too_long)}
    keys = [key for key in _TELLING if key in fair]
    if not keys:
        mend = "That takes references, or the images and a judge."
        if too_long:
            mend = (
                f"The captions of “{'”, “'.join(too_long)}” are far longer than the references, "
                "and CIDEr and CIDEr-pick fail long captions whatever they say. A judge can "
                "compare them: give the pictures with --images."
            )
        unknown = "Nothing here measures how well the captions tell images apart."
        return [unknown, mend, *(_cost(first, other, fair) for other in others)]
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
        _cost(first, best, fair),
    ]


def is_unfair(key: str, too_long: Collection[str]) -> bool:
    """Whether length would decide this score: long captions match few words, and repeat some."""
    return bool(too_long) and ("references" in column_of(key).needs or key == "repetition")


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


def _cost(first: SystemScores, other: SystemScores, headings: Mapping[str, str]) -> str:
    keys = [key for key in (*_COSTS, *_MINOR_COSTS) if key in headings]
    if not keys:
        return f"Nothing here checks that the captions of “{other.name}” are true."
    worse = [key for key in keys if change(other, key) * column_of(key).direction < 0]
    parts = [
        f"{meaning} goes from {first[key]:.1f}{unit} to {other[key]:.1f}{unit}"
        + ", which could be chance" * (not change(other, key))
        for key, (meaning, unit) in _COSTS.items()
        if key in keys
    ]
    if minor := [headings[key] for key in worse if key in _MINOR_COSTS]:
        parts.append(f"it is worse by {', '.join(minor)}")
    cost = "has a cost in accuracy" if worse else "has no clear cost in accuracy"
    return f"Choosing “{other.name}” {cost}{': ' * bool(parts)}{'; '.join(parts)}."
