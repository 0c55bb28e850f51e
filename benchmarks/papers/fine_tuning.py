"""A short fine-tuning of SmolVLM: python -m benchmarks.papers.fine_tuning DATA --out DIR

DATA is Flickr8k. It trains on the first images of the train split, with DCR and, as a control,
without. It reports on the test split's tightest groups of look-alikes. All captions are plain:
greedy, with no listener's help.
"""

import argparse
import json
from pathlib import Path

import tellapart
from benchmarks.quality.look_alike_groups import Judge, interval, tightest_groups
from tellapart.core.config import SMOLVLM
from tellapart.core.config.schema import DcrConfig
from tellapart.core.storage import write_text
from tellapart.data import locate_images, read_dataset

NO_DCR = {"dcr": DcrConfig().model_dump()}
SHOWN = 12


def write_subset(path, examples):
    rows = ({"file_name": str(e.path), "split": e.split, "captions": e.captions} for e in examples)
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--images", type=int, default=64, help="to train on")
    parser.add_argument("--groups", type=int, default=25, help="of four test images")
    options = parser.parse_args()

    data, subset = options.data.resolve(), options.out / "subset.jsonl"
    train = locate_images(read_dataset(data).split("train"), None, required=True).examples
    val = [example for group in tightest_groups(data, "val", 3) for example in group]
    groups = tightest_groups(data, "test", options.groups)
    test = [example for group in groups for example in group]
    write_subset(subset, [*train[: options.images], *val, *test])
    models = {
        name: tellapart.train(subset, options.out / name, preset="smolvlm", settings=settings)
        for name, settings in {"control": NO_DCR, "dcr": {}}.items()
    }
    systems = {
        name: tellapart.caption([example.path for example in test], model, distinct=0)
        for name, model in (models | {"before": SMOLVLM}).items()
    }
    references, idf = {e.id: e.captions for e in test}, tellapart.idf_table(data, split="test")
    metrics = ["bleu4", "cider", "ciderbtw", "cider_pick", "length"]
    scores = tellapart.score(references, systems, metrics=metrics, idf=idf)
    print(scores.format("markdown"))
    judge = Judge(groups)
    right = {name: 100 * judge([own[e.id] for e in test])[0] for name, own in systems.items()}
    print(f"The judge picks the right image of four for {right['control'].mean():.0f}% of control")
    for name in "dcr", "before":
        changes = {
            key: (change, *scores[name].difference_intervals[key])
            for key, change in scores[name].differences.items()
        }
        gain = right[name] - right["control"]
        for key, (change, low, high) in (
            changes | {"judge": (gain.mean(), *interval(gain))}
        ).items():
            print(f"{name} minus control, {key}: {change:+.1f} ({low:+.1f} to {high:+.1f})")
    for example in test[:SHOWN]:
        print(example.id, *(own[example.id] for own in systems.values()), sep="\t")


if __name__ == "__main__":
    main()
