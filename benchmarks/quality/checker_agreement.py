"""How well the checks agree with people, on Flickr8k's pictures.

python -m benchmarks.quality.checker_agreement statements|ratings DATA

statements: the confidence against e-SNLI-VE's true and false statements, in DATA/statements.
ratings: faithfulness and CIDEr against the experts' ratings, for the pictures of the report groups.
"""

import argparse
import csv
from pathlib import Path
from statistics import fmean

import torch
from scipy.stats import kendalltau

import tellapart
from benchmarks.quality.human_agreement import rated_pairs
from benchmarks.quality.look_alike_groups import groups_of
from benchmarks.quality.reporting import auc, by_image
from tellapart.captioning.backends.local import LocalModel
from tellapart.captioning.checks import Checker, probability
from tellapart.captioning.opening import sentence_confidences
from tellapart.captioning.options import CaptionOptions
from tellapart.core.config import CAPTION_MODEL, CHECKER
from tellapart.data import Dataset, Example
from tellapart.data.images import find_images
from tellapart.models.features.images import image_keys
from tellapart.models.pretrained.hub import ModelRef


def confidences(data, said, *models):
    """Of (image, text) pairs: the mean over each text's sentences."""
    files = {path.name: path for path in find_images([data / "flickr8k"]).values()}
    paths = {image: files[image] for image, _ in said}
    opened = (LocalModel(ModelRef.find(m), CaptionOptions(), torch.device("cpu")) for m in models)
    checker = Checker(*(model.replies(paths, image_keys(paths)) for model in opened))
    parts = [[(image, one) for one in checker.statements(image, text)] for image, text in said]
    logits = checker.logits(about for own in parts for about in own)
    return [sum(probability(logits[about]) for about in own) / len(own) for own in parts]


def statements(data, pictures):
    with (data / "statements" / "flickr8k.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    first = list(dict.fromkeys(row["image"] for row in rows))[:pictures]
    images, texts, labels = zip(*(r.values() for r in rows if r["image"] in first), strict=True)
    sure = confidences(data, list(zip(images, texts, strict=True)), CHECKER, CAPTION_MODEL)
    print(f"{len(texts)} statements: AUC", by_image(auc, images, sure, list(map(int, labels))))


def ratings(data):
    chosen = {
        one.path.name: one.path for group in groups_of("flickr8k", data, False) for one in group
    }
    images, references, texts, rated = zip(*rated_pairs(data / "flickr8k"), strict=True)
    scores = tellapart.score(list(references), list(texts), metrics="cider", per_image=True)
    cider = [one["cider"] for one in scores.systems[0].per_image.values()]
    rows = [row for row, image in enumerate(images) if image in chosen]
    images, texts, rated, cider = (
        [own[row] for row in rows] for own in (images, texts, rated, cider)
    )
    examples = (Example(str(row), (), image, chosen[image]) for row, image in enumerate(images))
    faithfulness = list(map(fmean, sentence_confidences(Dataset((*examples,), ""), "cpu", texts)))
    for name, own in ("faithfulness", faithfulness), ("cider", cider):
        tau = by_image(_tau, images, own, rated, digits=1)
        print(f"{len(rows):,} ratings of {len(set(images))} pictures: {name} {tau}")


def _tau(scores, rated):
    return 100 * kendalltau(scores, rated, variant="c").statistic


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["statements", "ratings"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--pictures", type=int, default=24, help="whose statements are asked")
    options = parser.parse_args()
    if options.kind == "statements":
        statements(options.data, options.pictures)
    else:
        ratings(options.data)


if __name__ == "__main__":
    main()
