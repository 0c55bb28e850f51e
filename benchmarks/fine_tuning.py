"""SmolVLM before and after a short fine-tuning: python benchmarks/fine_tuning.py DATA --out DIR

DATA is Flickr8k. It trains on the first images of the train split, and reports on the test split's
tightest groups of look-alikes. All captions are plain: greedy, with no listener's help.
"""

import argparse
import json
from pathlib import Path

from look_alike_groups import Judge, interval, tightest_groups

import tellapart
from tellapart.config import SMOLVLM
from tellapart.data import locate_images, read_dataset
from tellapart.storage import write_text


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
    tuned = tellapart.train(subset, options.out / "model", preset="smolvlm")

    systems = {
        name: tellapart.caption([example.path for example in test], model, distinct=0)
        for name, model in {"before": SMOLVLM, "after": tuned}.items()
    }
    references, idf = {e.id: e.captions for e in test}, tellapart.idf_table(data, split="test")
    metrics = ["bleu4", "cider", "ciderbtw", "length"]
    print(tellapart.score(references, systems, metrics=metrics, idf=idf).format("markdown"))
    judge = Judge(groups)
    before, after = (100 * judge([own[e.id] for e in test])[0] for own in systems.values())
    low, high = interval(after - before)
    change = f"{before.mean():.0f}% to {after.mean():.0f}% ({low:+.0f} to {high:+.0f})"
    print(f"The judge picks the right image of four: {change}")
    for example in test[:4]:
        print(example.id, *(own[example.id] for own in systems.values()), sep="\t")


if __name__ == "__main__":
    main()
