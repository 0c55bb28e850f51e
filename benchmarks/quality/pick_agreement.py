"""How CIDEr-pick and CIDErBtw agree with SigLIP's look-alike accuracy on Flickr8k's test split.

python -m benchmarks.quality.pick_agreement [--data ../shared/data] [--images N]

Each image's first caption is held out, and the other four are its references.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap, pearsonr

from tellapart import score
from tellapart.core.config import SIGLIP
from tellapart.data import as_references
from tellapart.similar import by_cider
from tellapart.text.tokenizer import tokenize_all

KEYS = ("cider_pick", "ciderbtw", "cider")


def systems_of(held_out, similar):
    ids = list(held_out)
    return {
        "held out": held_out,
        "first half": {i: " ".join(t.split()[: len(t.split()) // 2]) for i, t in held_out.items()},
        "a look-alike's": {i: held_out[similar.neighbours[i][0]] for i in ids},
        "another image's": {i: held_out[ids[place - len(ids) // 2]] for place, i in enumerate(ids)},
    }


def correlation(one, other):
    """Pearson's r of (systems, images) arrays, with a 95% interval over the images."""

    def on(images):
        return pearsonr(one[:, images].ravel(), other[:, images].ravel()).statistic

    images = np.arange(one.shape[1])
    low, high = bootstrap(
        [images], on, n_resamples=1000, method="percentile", rng=0
    ).confidence_interval
    return f"{on(images):+.2f} [{low:+.2f}, {high:+.2f}]"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    parser.add_argument("--images", type=int, help="use only the split's first images")
    options = parser.parse_args()
    folder = options.data / "flickr8k"
    captions = dict(islice(as_references(folder, "test").references.items(), options.images))
    references = {image: own[1:] for image, own in captions.items()}
    similar = by_cider(list(references), list(map(tokenize_all, references.values())), 5)
    scores = score(
        references,
        systems_of({image: own[0] for image, own in captions.items()}, similar),
        similar=similar,
        metrics=[*KEYS, "lookalike"],
        judge=SIGLIP,
        images=folder,
        per_image=True,
    )
    print(scores)
    each = {
        key: np.array([[own[key] for own in one.per_image.values()] for one in scores.systems])
        for key in (*KEYS, "lookalike")
    }
    each["ciderbtw"] *= -1  # so that higher claims to be better for all
    for title, rows in ("The held-out captions", slice(1)), ("All four systems", slice(None)):
        judged = each["lookalike"][rows]
        same = np.mean(each["cider_pick"][rows] == judged)
        print(f"{title}: the same verdict for {same:.1%}. Correlation with the judge's verdict:")
        for key in KEYS:
            print(f"  {key:12}{correlation(each[key][rows], judged)}")


if __name__ == "__main__":
    main()
