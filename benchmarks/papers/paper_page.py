"""The page of tables, and DCR's Figure 4, from the rows that have been measured."""

import math
import re
from itertools import accumulate

from benchmarks.papers.paper_rows import (
    COMPARED,
    FIGURE_4,
    PAIRED,
    ROWS,
    SELF_RETRIEVAL,
    TABLES,
    TEXT_R1,
)
from tellapart.core.registry import METRICS
from tellapart.scoring.metrics import column_of

HEADINGS = {key: column_of(key).heading for key in METRICS.ours} | {TEXT_R1: "Text R@1"}
TRAINED_ENOUGH = 68  # a baseline's CIDEr
COUNTS = ("unique", "vocabulary")
BY_SEED = ("cider", "ciderbtw", "vocabulary")
FIGURE = "word-frequencies.png"
OPENING = """# The tables on Flickr8k

`benchmarks.paper_tables` writes this page. [Results](results.md) has the command, the method and
what the tables show.

Δ is the paired difference from the row's baseline, with its 95% interval. "COCO" is the paper's
difference, and ours is in the `same` direction, in the `opposite` one, or `undecided` where its
interval holds 0. Lower CIDErBtw is better, and it compares only between rows with the same Sets.
Over several seeds, scores are means, and intervals cover the seeds too.
A † marks a difference from another training run of the baseline than the one listed.
"""
OTHER_RECALL = """Our Δ R@1 above is SigLIP's, but this paper's is by the captioner's own
likelihood. The next table has that measure for both.
"""


def page(results):
    parts = [OPENING, *(section(title, rows, results) for title, rows in TABLES.items())]
    if has_figure(results):
        parts.append(f"## DCR, Figure 4\n\n![Words used at most f times]({FIGURE})\n")
    return "\n".join(parts)


def section(title, rows, results):
    lines = [f"## {title}", ""]
    if done := {name: results[name] for name in rows if name in results}:
        lines += [*score_table(done), "", *difference_table(done, results), ""]
        lines += [*seed_table(done), ""]
        if title == SELF_RETRIEVAL:
            lines += [OTHER_RECALL, *self_retrieval_table(done), ""]
    if missing := [f"`{name}`" for name in rows if name not in results]:
        lines += [f"Not measured: {', '.join(missing)}.", ""]
    return re.sub(r"\n{2,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


def shared_keys(results):
    first, *others = (own["scores"] for own in results.values())
    return [key for key in first if all(key in scores for scores in others)]


def score_table(results):
    keys = shared_keys(results)
    rows = [
        [
            label(name, own),
            *(shown(key, own["scores"][key]) for key in keys),
            re.search(r"\|sets:(\w{4})", own["signature"])[1],
        ]
        for name, own in results.items()
    ]
    return table(["Row", *map(HEADINGS.get, keys), "Sets"], rows)


def difference_table(results, all_results):
    keys = [key for key in (*PAIRED, TEXT_R1) if key in shared_keys(results)]
    rows = [
        [name, baseline_label(name, all_results), *(compared(name, own, key) for key in keys)]
        for name, own in results.items()
        if ROWS[name].baseline
    ]
    return table(["Row", "Baseline", *(f"Δ {HEADINGS[key]}" for key in keys)], rows, "---")


def seed_table(results):
    rows = [
        [name, *(", ".join(shown(key, one) for one in own["by_seed"][key]) for key in BY_SEED)]
        for name, own in results.items()
        if "by_seed" in own
    ]
    return table(["By seed", *map(HEADINGS.get, BY_SEED)], rows)


def shown(key, value):
    return f"{value:.{int(key not in COUNTS)}f}"


def self_retrieval_table(results):
    keys = list(next(iter(results.values()))["self_retrieval"])
    rows = [
        [
            name,
            *(f"{own['self_retrieval'][key]:.1f}" for key in keys),
            str(ROWS[name].on_coco[2]),
        ]
        for name, own in results.items()
    ]
    return table(["By its own likelihood", *map(HEADINGS.get, keys), "R@1 on COCO"], rows)


def label(name, result):
    is_weak = ROWS[name].baseline is None and result["scores"]["cider"] < TRAINED_ENOUGH
    return f"{name} (undertrained)" if is_weak else name


def baseline_label(name, results):
    """A row measured in a new work folder trains its baseline again, to slightly other scores."""
    own, baseline = results[name], ROWS[name].baseline
    paired_with = own["scores"]["cider"] - own["differences"]["cider"]
    is_listed = baseline in results and math.isclose(
        paired_with, results[baseline]["scores"]["cider"]
    )
    return baseline if is_listed else f"{baseline} †"


def compared(name, result, key):
    """Our difference from the baseline beside the paper's, and whether they agree."""
    row = ROWS[name]
    low, high = result["difference_intervals"][key]
    ours = f"{result['differences'][key]:+.1f} ({low:+.1f} to {high:+.1f})"
    own, base = (
        dict(zip(COMPARED, one.on_coco, strict=False)).get(key) for one in (row, ROWS[row.baseline])
    )
    if own is None or base is None or own == base:
        return ours
    verdict = "undecided" if low <= 0 <= high else "same" if low * (own - base) > 0 else "opposite"
    return f"{ours}; COCO {own - base:+.1f}: {verdict}"


def table(head, rows, alignment="--:"):
    rule = ["---", *[alignment] * (len(head) - 1)]
    return [f"| {' | '.join(cells)} |" for cells in (head, rule, *rows)] if rows else []


def has_figure(results):
    return sum(name in results for name in FIGURE_4) > 1


def draw_figure(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", xlabel="Word frequency f", ylabel="Words used at most f times")
    for name, dashes in zip(FIGURE_4, (":", "-.", "--", "-"), strict=True):
        if name in results:
            frequencies, words = zip(*results[name]["words_by_frequency"], strict=True)
            totals = list(accumulate(words))
            axes.step(
                frequencies, totals, dashes, where="post", label=f"{name}: {totals[-1]} words"
            )
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
