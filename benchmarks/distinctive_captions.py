"""How often `caption` picks out the right image: python benchmarks/distinctive_captions.py DATA

DATA is Flickr8k. Each group of four look-alikes is captioned as a folder of its own. Everything is
cached, so the command resumes. --plot needs matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
from look_alike_groups import CPU, Judge, interval, tightest_groups

from tellapart.captioning.choosing import distinctive_captions
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.models import DISTINCT, open_models
from tellapart.config import SMOLVLM
from tellapart.data import Dataset

STRENGTHS = (0.01, 0.25, 0.5, 1, 2, 4, 8)


def captioned(groups, model, prompt):
    """The plain captions, and for each strength the captions and their verdicts."""
    models = open_models([model], CPU, prompt=prompt, max_words=None, beam=None, features=None)
    ready = models.ready_for(
        Dataset(tuple(e for group in groups for e in group), "the groups"), None
    )
    plain, chosen = [], {strength: [] for strength in STRENGTHS}
    for group in groups:
        ids = [example.id for example in group]
        folder = LookAlikes(ids, ready.look_alikes.vectors_of(ids))
        offered = ready.speaker.candidates(folder.nearest, varied=True)
        plain += [offered[image][0] for image in ids]
        for strength, rows in chosen.items():
            found = distinctive_captions(ready.speaker, ready.listener, folder, strength)
            rows += [(found[image], found.verdicts[image].tells_apart) for image in ids]
    return plain, chosen


def print_table(judged, lengths):
    print("| Captions | Right image, % | Against plain | Closeness | Against plain | Words |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (right, close) in judged.items():
        gain, change = 100 * (right - judged["plain"][0]), close - judged["plain"][1]
        cells = [
            f"{100 * right.mean():.1f}",
            "{:+.1f} ({:+.1f} to {:+.1f})".format(gain.mean(), *interval(gain)),
            f"{close.mean():.3f}",
            "{:+.3f} ({:+.3f} to {:+.3f})".format(change.mean(), *interval(change)),
        ]
        cells[1::2] = ["", ""] if name == "plain" else cells[1::2]
        print("|", " | ".join([name, *cells, f"{lengths[name]:.1f}"]), "|")


def plot(judged, path):
    from matplotlib import pyplot

    points = {name: (close.mean(), 100 * right.mean()) for name, (right, close) in judged.items()}
    figure, axes = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
    axes.plot(*zip(*(points[f"--distinct {s}"] for s in STRENGTHS), strict=True), "o-")
    axes.plot(*zip(points["plain"], points["human"], strict=True), "s", color="grey")
    for name, point in points.items():
        axes.annotate(name.split()[-1], point, xytext=(6, 0), textcoords="offset points")
    axes.set(xlabel="Closeness to the human captions", ylabel="Right image of four, %")
    axes.margins(0.15)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--groups", type=int, default=60)
    parser.add_argument("--model", default=SMOLVLM)
    parser.add_argument("--prompt")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()

    groups = tightest_groups(options.data, options.split, options.groups)
    plain, chosen = captioned(groups, options.model, options.prompt)
    systems = {
        "plain": plain,
        **{f"--distinct {s}": [text for text, _ in rows] for s, rows in chosen.items()},
        "human": [example.captions[0] for group in groups for example in group],
    }
    judge = Judge(groups)
    judged = {name: judge(captions) for name, captions in systems.items()}
    lengths = {name: np.mean([len(c.split()) for c in own]) for name, own in systems.items()}
    print_table(judged, lengths)

    right = judged[f"--distinct {DISTINCT:g}"][0].ravel()
    is_apart = np.array([verdict for _, verdict in chosen[DISTINCT]])
    for verdict, rows in ("told apart", is_apart), ("not told apart", ~is_apart):
        print(f"{verdict}: {rows.sum()} images; the judge finds {right[rows].sum():.0f} of them")
    if options.plot:
        plot(judged, options.plot)


if __name__ == "__main__":
    main()
