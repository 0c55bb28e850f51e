"""A sweep at COCO's size, in two processes, with a tiny model and a few steps.

python -m benchmarks.papers.coco_rehearsal SETS --out DIR

SETS is the DCR authors' file of similar sets, whose images are the test split. The captions are
COCO's, in Karpathy's layout. The features are random, in the layout of the released TSV file;
with --width 2048 they have its size too, and take 67 GB with their cache.
"""

import argparse
import base64
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.coco_text import coco_captions
from benchmarks.speed.stopwatch import peak_megabytes, timed

REGIONS = 36
TABLE = """
extends = "transformer-scst"
metrics = ["bleu4", "cider", "ciderbtw", "r1"]
model = { width = 16, layers = 1, encoder_layers = 1, heads = 2, feed_forward = 16 }
listener = { reader = "bag", width = 16, epochs = 1, captions_per_step = 256 }
stages.xe = { epochs = 1, steps_per_epoch = 5 }
stages.rl = { epochs = 1, steps_per_epoch = 5 }
decoding.beam = 1
similar.by = "image"

[rows.scst]

[rows.scst-dcr]
extends = "transformer-scst-dcr"
"""


def write_captions(path, captions, test):
    others = [image for image in captions if image not in test]
    splits = dict.fromkeys(others, "train") | dict.fromkeys(others[5_000:35_504], "restval")
    splits |= dict.fromkeys(others[:5_000], "val") | dict.fromkeys(test, "test")
    images = [
        {
            "filepath": (folder := "train2014" if splits[image] == "train" else "val2014"),
            "filename": f"COCO_{folder}_{int(image):012}.jpg",
            "imgid": row,
            "cocoid": int(image),
            "split": splits[image],
            "sentences": [{"raw": text, "tokens": text.lower().split()} for text in own],
        }
        for row, (image, own) in enumerate(captions.items())
    ]
    path.write_text(json.dumps({"images": images, "dataset": "coco"}))


def write_features(path, images, width):
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for image in random.permutation(list(images)):
            arrays = (random.random((REGIONS, size), np.float32) for size in (4, width))
            fields = [f"{image}\t640\t480\t{REGIONS}".encode(), *map(base64.b64encode, arrays)]
            file.write(b"\t".join(fields) + b"\r\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--width", type=int, default=16, help="of a region's features")
    options = parser.parse_args()
    out = options.out
    data, features = out / "dataset_coco.json", out / "trainval_36"
    if not (table := out / "table.toml").exists():
        captions = coco_captions()
        features.mkdir(parents=True, exist_ok=True)
        write_captions(data, captions, json.loads(options.sets.read_text()))
        tsv = features / "trainval_resnet101_faster_rcnn_genome_36.tsv"
        write_features(tsv, captions, options.width)
        table.write_text(TABLE)

    launcher = "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    sweep = "tellapart", "sweep", data, "--table", table, "--out", out / "sweep"
    settings = {"features.file": features, "evaluation.similar.file": options.sets}
    flags = [f"--set={k}={v}" for k, v in (settings | {"evaluation.judge": "listener"}).items()]
    command = [sys.executable, "-m", *launcher, "-m", *sweep, *flags]
    environment = os.environ | {"TELLAPART_CACHE": str(out / "cache")}
    _, seconds = timed(lambda: subprocess.run(command, env=environment, check=True))
    peak = peak_megabytes(resource.getrusage(resource.RUSAGE_CHILDREN))
    print(f"{seconds}; {peak:,.0f} MB in the largest process")


if __name__ == "__main__":
    main()
