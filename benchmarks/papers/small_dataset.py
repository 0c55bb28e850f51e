"""The dcr-gd recipe on 160 images: python -m benchmarks.papers.small_dataset DATA --out DIR

DATA is Flickr8k. Each draw deals its validation split into 160 images to train on, 20 to choose the
epoch and 500 to score.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

import tellapart
from benchmarks.papers.fine_tuning import write_subset
from tellapart.data import locate_images, read_dataset

SPLITS = ["train"] * 160 + ["val"] * 20 + ["test"] * 500
SYSTEMS, KEYS = ("baseline", "distinctive"), ("cider", "ciderbtw")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=4)
    options = parser.parse_args()

    pool = locate_images(read_dataset(options.data.resolve()).split("val"), None, required=True)
    print("draw", *(f"{system} {key}" for key in KEYS for system in SYSTEMS), sep="\t")
    for draw in range(1, options.draws + 1):
        examples, subset = list(pool.examples), options.out / f"{draw}.jsonl"
        random.Random(draw).shuffle(examples)
        write_subset(subset, [replace(e, split=s) for e, s in zip(examples, SPLITS, strict=False)])
        settings = {"evaluation.judge": "listener"}  # recall is not reported, so spare SigLIP
        scores = tellapart.run(subset, options.out / str(draw), preset="dcr-gd", settings=settings)
        cells = (f"{scores[system][key]:.1f}" for key in KEYS for system in SYSTEMS)
        print(draw, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()
