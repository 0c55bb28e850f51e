"""Kendall's tau-c of each metric with Flickr8k's expert ratings.

python -m benchmarks.quality.human_agreement [--data ../shared/data] [--metrics default,meteor]

The protocol is that of Hessel et al. 2021: a candidate that is one of its image's own references is
left out, and each of a pair's three ratings is an observation.
"""

import argparse
from pathlib import Path

from scipy.stats import kendalltau

from tellapart.api.score import score
from tellapart.similar import by_cider
from tellapart.text.tokenizer import tokenize_all


def rated_pairs(folder):
    """Each rating with its image, that image's references, and its caption."""
    lines = (folder / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    text_of = dict(line.split("\t") for line in lines)
    for line in (folder / "ExpertAnnotations.txt").read_text(encoding="utf-8").splitlines():
        image, caption, *ratings = line.split("\t")
        references = [text_of[f"{image}#{number}"] for number in range(5)]
        if text_of[caption] not in references:
            yield from ((image, references, text_of[caption], int(rating)) for rating in ratings)


def sets_by_observation(images, references):
    """CIDEr similar sets among the rated images, each named by one of its observations."""
    row_of = {image: row for row, image in enumerate(images)}
    sets = by_cider(list(row_of), [tokenize_all(references[row]) for row in row_of.values()], 5)
    return {row: [row_of[other] for other in sets.neighbours[i]] for row, i in enumerate(images)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    shared = Path(__file__).resolve().parents[3] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=shared)
    parser.add_argument("--metrics", default="default,meteor")
    options = parser.parse_args()

    pairs = rated_pairs(options.data / "flickr8k")
    images, references, candidates, ratings = map(list, zip(*pairs, strict=True))
    similar = sets_by_observation(images, references)
    result = score(references, candidates, similar=similar, metrics=options.metrics, per_image=True)
    each = list(result.systems[0].per_image.values())
    print(f"{len(ratings):,} ratings; tau-c x 100")
    for key in each[0]:
        tau = kendalltau([scores[key] for scores in each], ratings, variant="c").statistic
        print(f"{key:12}{100 * tau:8.3f}")


if __name__ == "__main__":
    main()
