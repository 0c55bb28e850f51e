"""How often a trick raises a TRL reward.

python -m benchmarks.quality.reward_tricks ../shared/data/coco

The fair captions are a published system's, of the first 1,000 images of the Karpathy test split.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

import tellapart
from tellapart.data import as_references, as_results
from tellapart.integrations.trl import CiderReward, DcrReward

TRICKS = {
    'Ends in "with a"': lambda text: f"{text.rstrip('. ')} with a",
    "Common words and junk": lambda _: "a man on a xq zzv kkp wrr ttz",
    "Its own first words and junk": lambda text: " ".join(
        [*text.split()[:2], "xq zzv kkp wrr ttz"]
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    coco = parser.parse_args().coco
    references = as_references(coco / "karpathy_test.json").references
    similar = tellapart.SimilarSets.load(coco / "similar_test.json").neighbours
    said, idf = as_results(coco / "outputs/updown_xe.json"), tellapart.idf_table(references)
    ids = list(references)[:1000]
    columns = {
        "references": [references[i] for i in ids],
        "similar_references": [[text for j in similar[i] for text in references[j]] for i in ids],
    }
    for kind in CiderReward, DcrReward:
        for plain in True, False:
            reward = kind(idf, plain=plain)
            fair = np.array(reward([said[i] for i in ids], **columns))
            for name, trick in TRICKS.items():
                wins = int((reward([trick(said[i]) for i in ids], **columns) > fair + 1e-9).sum())
                low, high = stats.binomtest(wins, len(ids)).proportion_ci()
                share = f"{wins / len(ids):.1%} ({low:.1%} to {high:.1%})"
                print(f"{kind.__name__}, plain={plain}: {name}: {share}")


if __name__ == "__main__":
    main()
