"""How well captions tell look-alikes apart.

python -m benchmarks.quality.distinctive_captions KIND DATA

KIND is photobook, catalogue or flickr8k. Each group of look-alikes is captioned as a folder of its
own, by default and with --distinct 0. Everything is cached, so it resumes.
"""

import argparse
import json
import re
from collections import Counter
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

import tellapart
from benchmarks.quality.look_alike_groups import Judge, groups_of, interval
from benchmarks.quality.reporting import share
from tellapart.models.pretrained.hub import ModelRef


def captioned(groups, **options):
    texts, verdicts = {}, {}
    for group in groups:
        captions = tellapart.caption([example.path for example in group], **options)
        texts |= captions
        verdicts |= captions.verdicts
    return texts, verdicts


def with_interval(values, sign=""):
    mean, low, high = (f"{100 * x:{sign}.1f}" for x in (values.mean(), *interval(values)))
    return f"{mean} ({low} to {high})"


def judge_scenes(groups, systems, verdicts):
    examples, judge = [example for group in groups for example in group], Judge(groups)
    systems = systems | {"human": {example.id: example.captions[0] for example in examples}}
    right = {name: judge([own[e.id] for e in examples])[0] for name, own in systems.items()}
    print("| Captions | Right image, % | The default less this | Words |")
    for name, own in right.items():
        words = np.mean([len(systems[name][e.id].split()) for e in examples])
        gain = with_interval(right["default"] - own, "+")
        print(f"| {name} | {with_interval(own)} | {gain} | {words:.1f} |")
    is_apart = np.array([verdicts[example.id].tells_apart for example in examples])
    for verdict, rows in ("told apart", is_apart), ("not told apart", ~is_apart):
        print(f"{verdict}: the judge finds {share(right['default'].ravel()[rows])}")


def judge_products(groups, systems):
    """A product's one caption is its labelled colour."""
    print("| Captions | Labelled colour named | Share a caption |")
    for name, own in systems.items():
        named = [_names(own[e.id], e.captions[0]) for group in groups for e in group]
        uses = [n for group in groups for n in Counter(own[e.id] for e in group).values()]
        print(f"| {name} | {share(named)} | {sum(n for n in uses if n > 1)} |")


def _names(caption, colour):
    """By its last word, so that "blue" names "navy blue"."""
    word = colour.split()[-1].replace("grey", "gr[ae]y")
    return re.search(rf"\b{word}\b", caption, re.IGNORECASE) is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["photobook", "catalogue", "flickr8k"])
    parser.add_argument("data", type=Path, help="the folder that holds KIND's")
    parser.add_argument("--tuning", action="store_true", help="use the groups meant for tuning")
    parser.add_argument("--groups", type=int, help="only the first so many")
    parser.add_argument("--model")
    parser.add_argument("--style")
    parser.add_argument("--out", type=Path, help="a file for the captions and verdicts")
    options = parser.parse_args()

    ModelRef.load_model = cache(ModelRef.load_model)  # once, and not for each group
    groups = groups_of(options.kind, options.data, options.tuning)[: options.groups]
    default, verdicts = captioned(groups, model=options.model, style=options.style)
    systems = {"default": default, "plain": captioned(groups, model=options.model, distinct=0)[0]}
    if options.out:
        said = {image: asdict(verdict) for image, verdict in verdicts.items()}
        options.out.write_text(json.dumps(systems | {"verdicts": said}, indent=1))
    print(f"{len(default)} images in {len(groups)} groups")
    if options.kind == "catalogue":
        judge_products(groups, systems)
    else:
        judge_scenes(groups, systems, verdicts)


if __name__ == "__main__":
    main()
