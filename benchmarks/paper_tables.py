"""The papers' tables, scaled down: python -m benchmarks.paper_tables DATA --work DIR [ROW...]

Each row that finishes leaves its scores in --results, and is not trained again. Rows share their
features, listener and cross-entropy stages. The tables are printed from the rows that exist.
"""

import argparse
import json
from pathlib import Path

import tellapart
from benchmarks.paper_rows import ROWS, SELF_RETRIEVAL, TABLES
from tellapart import progress
from tellapart.cli.terminal import Terminal
from tellapart.config.recipe import Recipe, parse_overrides
from tellapart.config.schema import FeaturesConfig
from tellapart.data import as_results, write_results
from tellapart.metrics.catalogue import HEADINGS
from tellapart.metrics.significance import RESAMPLES
from tellapart.storage import write_json
from tellapart.workflows.judge import LikelihoodJudge
from tellapart.workflows.run import captions_of, judge_of
from tellapart.workflows.train import opened_job

SCALED_DOWN = {"fit_to_data": True, "features": FeaturesConfig().model_dump()}
METRICS = "bleu3,bleu4,meteor,rouge_l,cider,ciderbtw,r1,r5,r10,unique,vocabulary,length"
COMPARED = ("cider", "ciderbtw", "r1")
RECALL = ("r1", "r5", "r10")
SELF_RETRIEVAL_POOL = 200  # it costs a pass for every caption and image
TRAINED_ENOUGH = 68  # a baseline's CIDEr


class Trials:
    def __init__(self, job, settings, metrics):
        self.job, self.settings, self.metrics = job, settings, metrics
        self.test = job.materials.dataset.split("test")

    def model(self, name):
        row, corpus = ROWS[name], self.job.materials.corpus
        recipe = Recipe.load(row.preset, overrides=SCALED_DOWN | self.settings | row.settings)
        config = recipe.fitted_to(len(corpus.captions), list(map(len, corpus.sentences)))
        return self.job.train(name, config.as_baseline() if row.plain else config)[0]

    def captions(self, name):
        path = self.job.work.parent / "rows" / f"{name}.json"
        if not path.exists():
            write_results(
                path, captions_of(self.model(name), self.job.materials.features_of("test"))
            )
        return as_results(path)

    def scores(self, name):
        materials = self.job.materials
        scores = tellapart.score(
            self.test,
            {own: self.captions(own) for own in filter(None, (ROWS[name].baseline, name))},
            similar=self.job.sets("test", materials.config),  # the same sets for every row
            metrics=self.metrics,
            judge=judge_of(materials, self.test),
            bootstrap=RESAMPLES,
        )
        result = {"signature": scores.signature} | scores.systems[-1].to_dict()
        if name in TABLES[SELF_RETRIEVAL]:
            pool = self.test.ids[:SELF_RETRIEVAL_POOL]
            judge = LikelihoodJudge(name, self.model(name), materials.features.select(pool))
            references, captions = self.test.references, self.captions(name)
            pooled = [{image: part[image] for image in pool} for part in (references, captions)]
            result["self_retrieval"] = dict(tellapart.score(*pooled, metrics=RECALL, judge=judge))
        return result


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
    parser.add_argument("--work", type=Path, required=True, help="may be a default run's folder")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
    parser.add_argument("--metrics", default=METRICS, help="METEOR needs Java")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"There is no row {unknown.pop()}.")
    settings, files = parse_overrides(options.set), {n: options.results / f"{n}.json" for n in ROWS}
    if missing := [name for name in options.rows or ROWS if not files[name].exists()]:
        recipe = Recipe.load(overrides=settings)
        with (
            progress.shown_on(Terminal()),
            opened_job(options.data, options.work, recipe, None, "auto") as job,
        ):
            for name in missing:
                write_json(files[name], Trials(job, settings, options.metrics).scores(name))
    for title, rows in TABLES.items():
        if done := {n: json.loads(files[n].read_text()) for n in rows if files[n].exists()}:
            print(table(title, done))


if __name__ == "__main__":
    main()
