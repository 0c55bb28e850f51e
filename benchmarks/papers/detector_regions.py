"""A detector's regions against the grid.

python -m benchmarks.papers.detector_regions DATA --out DIR

DATA is Flickr8k. A narrow UpDown is trained on a part of it, with and without DCR, on each kind of
region. As in the DCR paper, a ResNet encodes them.
"""

import argparse
from pathlib import Path

import tellapart
from benchmarks.papers.fine_tuning import write_subset
from tellapart.data import locate_images, read_dataset
from tellapart.models.features.detector import find_detector
from tellapart.scoring.bootstrap import RESAMPLES
from tellapart.scoring.scorer import ScoreOptions, score_systems
from tellapart.scoring.sources import Seeds

DETECTOR = "facebook/detr-resnet-50"
SEEDS = 3
SETTINGS = {
    "model.width": 128,
    "model.attention_width": 128,
    "model.feed_forward": 512,
    "stages.rl.baseline": "others",
    "fit_to_data": True,
    "features.encoder": "microsoft/resnet-50",
    "stages.xe.epochs": 10,
    "stages.rl.epochs": 3,
    "decoding.beam": 3,
    "listener.reader": "bag",
    "listener.loss": "softmax",
    "evaluation.judge": "listener",
    "evaluation.similar.by": "cider",  # the only sets that are the same for both kinds of region
}
METRICS = ["cider", "ciderbtw", "cider_pick", "vocabulary"]
PAIRS = [
    ("grid", "detector", "baseline-before-rl", "baseline-before-rl"),
    ("grid", "detector", "baseline", "baseline"),
    ("grid", "grid", "baseline", "distinctive"),
    ("detector", "detector", "baseline", "distinctive"),
]


def detector_at(side, folder):
    """A copy that sees images at this size. DETR's own 800 pixels cost four times as much."""
    if not (folder / "preprocessor_config.json").exists():  # it is written last
        from huggingface_hub import snapshot_download

        source = find_detector(DETECTOR)
        files = ["config.json", "model.safetensors"]
        snapshot_download(
            DETECTOR, revision=source.revision, allow_patterns=files, local_dir=folder
        )
        size = {"shortest_edge": side, "longest_edge": 2 * side}
        source.load("AutoImageProcessor", backend="pil", size=size).save_pretrained(folder)
    return str(folder)


def captions(run, system):
    names = [system, *(f"{system}-seed-{seed}" for seed in range(1, SEEDS))]
    return Seeds(run / "captions" / f"{name}.json" for name in names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--images", type=int, nargs=3, default=[1000, 100, 400], metavar="N")
    parser.add_argument("--side", type=int, default=400, help="pixels that the detector sees")
    options = parser.parse_args()

    dataset = locate_images(read_dataset(options.data.resolve()), None, required=True)
    out, sizes = options.out, zip(("train", "val", "test"), options.images, strict=True)
    subset = out / "subset.jsonl"
    write_subset(subset, [e for split, n in sizes for e in dataset.split(split).examples[:n]])
    kinds = {
        "grid": {"features.grid": 4},
        "detector": {"features.detector": detector_at(options.side, out / f"detr-{options.side}")},
    }
    for kind, own in kinds.items():
        settings = SETTINGS | own
        tellapart.run(subset, out / kind, preset="updown-scst-dcr", settings=settings, seeds=SEEDS)

    test = read_dataset(subset).split("test")
    scoring = ScoreOptions(metrics=METRICS, bootstrap=RESAMPLES)
    for old_kind, new_kind, old, new in PAIRS:
        pair = (old_kind, old), (new_kind, new)
        systems = {f"{kind} {system}": captions(out / kind, system) for kind, system in pair}
        scores = score_systems(test, systems, scoring)
        print(scores.format("markdown"))
        second = scores.systems[1]
        for key, (low, high) in second.difference_intervals.items():
            print(
                f"Difference in {key}: {second.differences[key]:+.1f} ({low:+.1f} to {high:+.1f})"
            )


if __name__ == "__main__":
    main()
