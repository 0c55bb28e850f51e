"""Scores as one LaTeX table, which needs the package booktabs."""

from collections.abc import Mapping, Sequence

from tellapart.core.errors import visible
from tellapart.scoring.metrics import column_of
from tellapart.scoring.system_scores import SystemScores
from tellapart.scoring.tables import SCALE, SIGNIFICANCE, Row, bracketed, by_group, label_of, number

_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # at a row's start, these are options of its \\
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_ARROWS = {1: r"~$\uparrow$", -1: r"~$\downarrow$", 0: ""}
# Wrong or empty captions win these scores, so a win counts only along with those listed.
_READ_BESIDE = {
    "ciderbtw": ("cider", "cider_pick"),
    "faithfulness": ("rouge_l", "r1"),
    "chair_s": ("object_recall",),
    "chair_i": ("object_recall",),
}


def of_systems(
    systems: Sequence[SystemScores], headings: Mapping[str, str], signature: str, intervals: bool
) -> str:
    head = [
        text.translate(_ESCAPES) + _ARROWS[column_of(k).direction] for k, text in headings.items()
    ]
    body = [
        [label_of(one, group).translate(_ESCAPES)]
        + [_score(one, key, rivals, intervals) for key in headings]
        for group, rivals in by_group(systems).items()
        for one in rivals
    ]
    pairs = [f"{s.name} from {s.against}".translate(_ESCAPES) for s in systems if s.against]
    notes = [
        r"Brackets are 95\% intervals." * intervals,
        "The best value is bold." * (len(systems) > 1),
        *dict.fromkeys(
            f"A lowest {column_of(key).heading} is not, where another system has a higher "
            f"{column_of(lost).heading}."
            for key in headings
            for system in _best(key, systems)
            if (lost := _lost(system, key, systems))
        ),
        rf"$^\dagger$~Differs from the first system at $p < {SIGNIFICANCE}$."
        * any(system.p_values for system in systems),
        visible(f"Instead of the first: {'; '.join(pairs)}.") * bool(pairs),
    ]
    return _tabular(["System", *head], body, [signature, SCALE, *notes])


def of_rows(rows: Sequence[Row], signature: str) -> str:
    head, *body = ([text.translate(_ESCAPES) for text in (r.label, *r.cells)] for r in rows)
    return _tabular(head, body, [signature, SCALE])


def _tabular(head: Sequence[str], body: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """The notes are comments, from which to write the table's caption."""
    from tabulate import tabulate

    # The format latex_booktabs would escape the bold and the daggers too.
    table = tabulate(
        body, head, "latex_raw", disable_numparse=True, colglobalalign="right", colalign=["left"]
    )
    for rule in r"\toprule", r"\midrule", r"\bottomrule":
        table = table.replace(r"\hline", rule, 1)
    return "\n".join([*(f"% {note}" for note in notes if note), table])


def _best(key: str, systems: Sequence[SystemScores]) -> list[SystemScores]:
    """Those that show the best value, where there is a contest."""
    rivals, direction = [one for one in systems if key in one.scores], column_of(key).direction
    if not direction or len(rivals) < 2:
        return []
    best = max(rivals, key=lambda one: direction * one[key])
    return [one for one in rivals if number(one[key]) == number(best[key])]


def _lost(system: SystemScores, key: str, systems: Sequence[SystemScores]) -> str:
    """A score to be read beside ``key`` in which another system beats this one, if any."""
    beside = (other for other in _READ_BESIDE.get(key, ()) if other in system.scores)
    return next((other for other in beside if system not in _best(other, systems)), "")


def _score(system: SystemScores, key: str, rivals: Sequence[SystemScores], intervals: bool) -> str:
    if key not in system.scores:
        return "--"
    cell = number(system[key])
    if system in _best(key, rivals) and not _lost(system, key, rivals):
        cell = rf"\textbf{{{cell}}}"
    if system.p_values.get(key, 1) < SIGNIFICANCE:
        cell += r"$^\dagger$"
    if intervals and key in system.intervals:
        cell += rf" {{\scriptsize {bracketed(system.intervals[key])}}}"
    return cell.replace("-", "$-$")
