"""How true and how distinct captions are.

python -m benchmarks.quality.distinctive_captions KIND DATA

KIND is photobook, catalogue or flickr8k. Each group of look-alikes is captioned as a folder of its
own, by the same model with and without checked claims. Everything is cached, so it resumes.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import tellapart
from benchmarks.quality.look_alike_groups import (
    Judge,
    catalogue_groups,
    interval,
    photobook_groups,
    tightest_groups,
)
from tellapart.core.config import CAPTION_MODEL
from tellapart.data import as_results, write_results
from tellapart.text.sentences import stutters


def captioned(groups, model, **options):
    texts, verdicts = {}, {}
    for group in groups:
        captions = tellapart.caption([example.path for example in group], model, **options)
        texts |= captions
        verdicts |= captions.verdicts
    return texts, verdicts


def share(flags):
    """With Wilson's interval."""
    low, high = binomtest(int(sum(flags)), len(flags)).proportion_ci(method="wilson")
    return f"{sum(flags):.0f} of {len(flags)}: {np.mean(flags):.1%} ({low:.1%} to {high:.1%})"


def with_interval(values, digits, sign=""):
    mean, low, high = (f"{x:{sign}.{digits}f}" for x in (values.mean(), *interval(values)))
    return f"{mean} ({low} to {high})"


def judge_scenes(groups, systems, verdicts):
    examples, judge = [example for group in groups for example in group], Judge(groups)
    systems = systems | {"human": {example.id: example.captions[0] for example in examples}}
    judged = {name: judge([own[e.id] for e in examples]) for name, own in systems.items()}
    print(
        "| Captions | Right image, % | Checked less this | Closeness | Checked less this | Words |"
    )
    for name, (right, close) in judged.items():
        cells = [
            with_interval(100 * right, 1),
            with_interval(100 * (judged["checked"][0] - right), 1, "+"),
            with_interval(close, 3),
            with_interval(judged["checked"][1] - close, 3, "+"),
            f"{np.mean([len(systems[name][e.id].split()) for e in examples]):.1f}",
        ]
        print("|", " | ".join([name, *cells]), "|")
    right = judged["checked"][0].ravel()
    is_apart = np.array([verdicts[example.id].tells_apart for example in examples])
    for verdict, rows in ("told apart", is_apart), ("not told apart", ~is_apart):
        print(f"{verdict}: {rows.sum()} images; the judge finds {right[rows].sum():.0f} of them")


def judge_objects(groups, systems, objects, synonyms):
    references = {example.id: example.captions for group in groups for example in group}
    for name, own in systems.items():
        options = {"objects": objects, "synonyms": synonyms, "metrics": "chair", "per_image": True}
        scores = tellapart.score(references, {i: own[i] for i in references}, **options)
        invented = [bool(row["invented"]) for row in scores.systems[0].per_image.values()]
        print(f"{name}: chair_s {share(invented)}; object recall {scores['object_recall']:.1f}")


def judge_products(groups, systems):
    """A product's one caption is its labelled colour."""
    print("| Captions | Labelled colour named | Share a caption | Stutter |")
    for name, own in systems.items():
        named = [_names(own[e.id], e.captions[0]) for group in groups for e in group]
        uses = [n for group in groups for n in Counter(own[e.id] for e in group).values()]
        stuttering = sum(stutters(own[e.id]) for group in groups for e in group)
        print(f"| {name} | {share(named)} | {sum(n for n in uses if n > 1)} | {stuttering} |")


def _names(caption, colour):
    """By its last word, so that "blue" names "navy blue"."""
    word = colour.split()[-1].replace("grey", "gr[ae]y")
    return re.search(rf"\b{word}\b", caption, re.IGNORECASE) is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["photobook", "catalogue", "flickr8k"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the groups meant for tuning")
    parser.add_argument("--groups", type=int, help="only the first so many")
    parser.add_argument("--model", default=CAPTION_MODEL)
    parser.add_argument("--style")
    parser.add_argument("--synonyms", type=Path, help="for CHAIR")
    parser.add_argument("--beside", type=Path, nargs="*", default=[], help="other results")
    parser.add_argument("--out", type=Path, help="a folder for the captions and verdicts")
    options = parser.parse_args()

    if options.kind == "flickr8k":
        split = "val" if options.tuning else "test"
        groups = tightest_groups(options.data, split, options.groups or 60)
    else:
        read = photobook_groups if options.kind == "photobook" else catalogue_groups
        groups = read(options.data, options.tuning)[: options.groups]
    checked, verdicts = captioned(groups, options.model, style=options.style)
    systems = {"checked": checked, "plain": captioned(groups, options.model, distinct=0)[0]}
    if options.out:
        for name, captions in systems.items():
            write_results(options.out / f"{name}.json", captions)
        said = {image: str(verdict) for image, verdict in verdicts.items()}
        (options.out / "verdicts.json").write_text(json.dumps(said, indent=1))
    systems |= {path.stem: as_results(path) for path in options.beside}
    print(f"{len(checked)} images in {len(groups)} groups")
    if options.kind == "catalogue":
        judge_products(groups, systems)
    else:
        judge_scenes(groups, systems, verdicts)
    if options.kind == "photobook":
        judge_objects(groups, systems, options.data / "objects.json", options.synonyms)


if __name__ == "__main__":
    main()
