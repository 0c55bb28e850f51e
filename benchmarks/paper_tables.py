"""The papers' tables, scaled down: python -m benchmarks.paper_tables DATA --work DIR [ROW...]

Each row that finishes leaves its scores in --results, and is not trained again. Rows share their
features, listener and cross-entropy stages. The tables are printed from the rows that exist.
"""

import argparse
import json
from pathlib import Path

from benchmarks.paper_rows import ROWS, SELF_RETRIEVAL, TABLES
from benchmarks.paper_trials import COMPARED, SCALED_DOWN, Trial
from tellapart import progress
from tellapart.cli.terminal import Terminal
from tellapart.config.recipe import Recipe, parse_overrides
from tellapart.metrics.catalogue import HEADINGS
from tellapart.storage import write_json
from tellapart.workflows.run import RECALL
from tellapart.workflows.train import opened_job

METRICS = "bleu3,bleu4,meteor,rouge_l,cider,ciderbtw,r1,r5,r10,unique,vocabulary,length"
TRAINED_ENOUGH = 68  # a baseline's CIDEr


def compared(name, result, key):
    """Our difference from the baseline beside the paper's, and whether they agree."""
    row, place = ROWS[name], COMPARED.index(key)
    if row.baseline is None:
        is_weak = key == "cider" and result["scores"][key] < TRAINED_ENOUGH
        return f"under {TRAINED_ENOUGH}: undertrained" if is_weak else ""
    low, high = result["difference_intervals"][key]
    ours = f"{result['differences'][key]:+.1f} ({low:+.1f} to {high:+.1f})"
    own, base = ((*r.on_coco, None, None, None)[place] for r in (row, ROWS[row.baseline]))
    if own is None or base is None:
        return ours
    verdict = "undecided" if low <= 0 <= high else "same" if low * (own - base) > 0 else "opposite"
    return f"{ours}; COCO {own - base:+.1f}: {verdict}"


def table(title, results):
    keys = list(next(iter(results.values()))["scores"])
    extra = ["Self-retrieval R@1 / 5 / 10"] if title == SELF_RETRIEVAL else []
    head = ["Row", *map(HEADINGS.get, keys), *(f"Δ {HEADINGS[key]}" for key in COMPARED), *extra]
    rows = [head, ["---"] * len(head)]
    for name, result in results.items():
        cells = [name, *(f"{result['scores'][key]:.1f}" for key in keys)]
        cells += [compared(name, result, key) for key in COMPARED]
        cells += [" / ".join(f"{result['self_retrieval'][k]:.1f}" for k in RECALL) for _ in extra]
        rows.append(cells)
    return "\n".join([f"### {title}", "", *(f"| {' | '.join(cells)} |" for cells in rows), ""])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--work", type=Path, required=True, help="for checkpoints and captions")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    parser.add_argument("--metrics", default=METRICS, help="METEOR needs Java")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"There is no row {unknown.pop()}.")
    settings, files = parse_overrides(options.set), {n: options.results / f"{n}.json" for n in ROWS}
    if missing := [name for name in options.rows or ROWS if not files[name].exists()]:
        recipe = Recipe.load("transformer-scst", overrides=SCALED_DOWN | settings)
        with (
            progress.shown_on(Terminal()),
            opened_job(options.data, options.work, recipe, None, "auto") as job,
        ):
            for name in missing:
                result = Trial(name, job, settings).result(options.metrics)
                write_json(files[name], result, indent=None)
    for title, rows in TABLES.items():
        if done := {n: json.loads(files[n].read_text()) for n in rows if files[n].exists()}:
            print(table(title, done))


if __name__ == "__main__":
    main()
