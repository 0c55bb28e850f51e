"""The papers' tables, scaled down.

python -m benchmarks.papers.paper_tables DATA --work DIR [ROW...]

Each row that finishes leaves its scores in --results, and is not trained again. Rows share their
features, listener and cross-entropy stages. The tables are printed from the rows that exist.
"""

import argparse
import json
from pathlib import Path

from benchmarks.papers.paper_page import FIGURE, draw_figure, has_figure, page
from benchmarks.papers.paper_rows import ROWS
from benchmarks.papers.paper_trials import SCALED_DOWN, Trial
from tellapart.cli.terminal import Terminal
from tellapart.core import progress
from tellapart.core.config.recipe import Recipe, parse_overrides
from tellapart.core.storage import write_json, write_text
from tellapart.data import read_dataset
from tellapart.training.job import opened_job

METRICS = (
    "bleu3,bleu4,meteor,rouge_l,cider,ciderbtw,cider_pick,"
    "r1,r5,r10,unique,vocabulary,length,text_r1"
)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--work", type=Path, required=True, help="for checkpoints and captions")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    parser.add_argument("--page", type=Path, help="write the tables here, and the figure beside")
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
            opened_job(read_dataset(options.data), options.work, recipe, None, "auto") as job,
        ):
            for name in missing:
                result = Trial(name, job, settings).result(options.metrics)
                write_json(files[name], result, indent=None)
    results = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    if options.page is None:
        print(page(results))
        return
    write_text(options.page, page(results))
    if has_figure(results):
        draw_figure(results, options.page.with_name(FIGURE))


if __name__ == "__main__":
    main()
