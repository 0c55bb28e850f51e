"""A server's captions with structured replies and without.

python -m benchmarks.quality.served_captions PHOTOBOOK ENDPOINT NAME

Each tuning group is a folder, and the judge chooses among its 12 images.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import tellapart
from benchmarks.quality.look_alike_groups import Judge, photobook_groups
from tellapart.core import progress

NOTES = SimpleNamespace(task=lambda *_: nullcontext(lambda _: None), note=print)
FIELDS = {"Structured": None, "Free text": {"response_format": None}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("endpoint")
    parser.add_argument("name")
    parser.add_argument("--groups", type=int, default=2)
    options = parser.parse_args()

    groups = photobook_groups(options.data, tuning=True)[: options.groups]
    served = {"model": options.name, "endpoint": options.endpoint, "concurrency": 1}
    texts = {kind: [] for kind in FIELDS}
    for group in groups:
        for kind, request in FIELDS.items():
            with progress.shown_on(NOTES):
                own = tellapart.caption([one.path for one in group], request=request, **served)
            for image, text in own.items():
                print(kind, image, text, own.verdicts[image], len(own.candidates[image]), sep="\t")
            texts[kind] += [own.get(one.id, "") for one in group]

    judge = Judge(groups)
    print("| Replies | Captioned | Right image | Closeness |")
    for kind, own in texts.items():
        right, close = judge(own)
        print(f"| {kind} | {sum(map(bool, own))} | {right.sum():.0f} | {close.mean():.3f} |")


if __name__ == "__main__":
    main()
