"""How often our tokenizer agrees with pycocoevalcap's, and how fast each is. Needs Java.

python -m benchmarks.quality.tokenizer_agreement [CORPUS]... [--data ../shared/data] [--show 5]
"""

import argparse
import json
import os
import time
import zipfile
from collections import defaultdict
from pathlib import Path

from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from tellapart.scoring.metrics.java.running import packaged_file
from tellapart.text.tokenizer import tokenize_all

ROOT = Path(__file__).resolve().parents[2]


def image_by_image(annotations):
    """Captions in the order in which pycocoevalcap reads them."""
    by_image = defaultdict(list)
    for annotation in annotations:
        by_image[annotation["image_id"]].append(annotation["caption"])
    return [caption for captions in by_image.values() for caption in captions]


def karpathy_test(data):
    references = json.loads((data / "coco/karpathy_test.json").read_bytes())
    return image_by_image(references["annotations"])


def coco(_data):
    with zipfile.ZipFile(packaged_file("spice/spice-1.0.jar")) as jar:
        names = [f"coco/annotations/captions_{split}2014.json" for split in ("train", "val")]
        return [c for n in names for c in image_by_image(json.loads(jar.read(n))["annotations"])]


def flickr8k(data):
    lines = (data / "flickr8k/Flickr8k.token.txt").read_text("utf-8").splitlines()
    return [line.split("\t")[1] for line in lines]


def model_output(data):
    files = sorted((data / "coco/outputs").glob("*.json"))
    return [result["caption"] for file in files for result in json.loads(file.read_bytes())]


def llava(data):
    results = json.loads((data / "objects/llava_7b.json").read_bytes())
    return [result["caption"] for result in results]


def photobook(data):
    by_image = json.loads((data / "photobook/captions.json").read_bytes())
    return [caption for captions in by_image.values() for caption in captions]


def ucm(data):
    images = json.loads((data / "ucm/dataset.json").read_bytes())["images"]
    return [sentence["raw"] for image in images for sentence in image["sentences"]]


CORPORA = {
    corpus.__name__: corpus
    for corpus in (karpathy_test, coco, flickr8k, model_output, llava, photobook, ucm)
}


def by_java(captions):
    # pycocoevalcap loses its place at a carriage return, so it is given single spaces.
    given = [{"caption": " ".join(caption.split())} for caption in captions]
    return [line.split() for line in PTBTokenizer().tokenize({0: given})[0]] if given else []


def cpu_seconds():
    """This process's and its finished children's, so that a busy machine matters less."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def timed(tokenizer, captions):
    start = cpu_seconds()
    return tokenizer(captions), cpu_seconds() - start


def compare(name, captions, show):
    ours, our_seconds = timed(tokenize_all, captions)
    theirs, java_seconds = timed(by_java, captions)
    differing = [row for row in zip(captions, ours, theirs, strict=True) if row[1] != row[2]]
    # Java looks into the next caption. Ask again, with an ordinary one after each.
    again = by_java([text for caption, _, _ in differing for text in (caption, "A dog")])[::2]
    unexplained = [
        (*row[:2], java) for row, java in zip(differing, again, strict=True) if row[1] != java
    ]
    print(
        f"| {name} | {len(captions):,} | {1 - len(differing) / len(captions):.4%} "
        f"| {len(differing)} | {len(unexplained)} | {our_seconds:.3f} | {java_seconds:.2f} |",
        flush=True,
    )
    for caption, our_tokens, java_tokens in unexplained[:show]:
        print(f"{caption}\n  ours: {' '.join(our_tokens)}\n  Java: {' '.join(java_tokens)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(CORPORA))
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--show", type=int, default=0, help="disagreements to print a corpus")
    options = parser.parse_args()
    if unknown := set(options.corpora) - set(CORPORA):
        parser.error(f"no corpus named {', '.join(sorted(unknown))}")
    print("| Corpus | Captions | Agreement | Differ | Not due to next | Ours, s | Java, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in options.corpora or CORPORA:
        compare(name, CORPORA[name](options.data), options.show)


if __name__ == "__main__":
    main()
