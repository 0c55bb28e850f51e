"""A server beside the local model.

python -m benchmarks.quality.served_captions PHOTOBOOK ENDPOINT NAME

The server should have the default model. Both caption the first images of the first reporting
group, and the judge chooses among all 12 of it.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import tellapart
from benchmarks.quality.look_alike_groups import Judge, photobook_groups
from tellapart.core import progress

NOTES = SimpleNamespace(task=lambda *_: nullcontext(lambda _: None), note=print)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("endpoint")
    parser.add_argument("name")
    parser.add_argument("--images", type=int, default=12)
    options = parser.parse_args()

    group = photobook_groups(options.data, tuning=False)[0]
    paths = [example.path for example in group[: options.images]]
    served = {"model": options.name, "endpoint": options.endpoint, "concurrency": 1}
    with progress.shown_on(NOTES):
        systems = {
            f"{kind}, {place}": tellapart.caption(paths, distinct=distinct, **model)
            for place, model in (("served", served), ("local", {}))
            for kind, distinct in (("checked", None), ("plain", 0))
        }

    judge, rows = Judge([group]), []
    for name, own in systems.items():
        print(name, *(f"{text}\t{own.verdicts[image]}" for image, text in own.items()), sep="\n  ")
        has_one = [example.id in own for example in group]
        right, close = (v[0, has_one] for v in judge([own.get(e.id, "") for e in group]))
        apart = sum(verdict.tells_apart for verdict in own.verdicts.values())
        rows.append(f"| {name} | {len(own)} | {right.sum():.0f} | {close.mean():.3f} | {apart} |")
    print("| Captions | Images | Right image | Closeness | Told apart |", *rows, sep="\n")


if __name__ == "__main__":
    main()
