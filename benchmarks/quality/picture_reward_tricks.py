"""How often a trick beats a human caption under a TRL reward that looks at the picture.

python -m benchmarks.quality.picture_reward_tricks listener|claims PHOTOBOOK

The fair caption is a picture's first. The keywords are those that its four other captions use
most, and the objects are COCO's, so that a list is true, and often says more than the caption.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from tellapart.integrations.trl.keywords import listed_words

from benchmarks.quality.look_alike_groups import photobook_groups
from benchmarks.quality.reporting import share
from tellapart import tokenize
from tellapart.integrations.trl import ClaimReward, FluencyReward, ListenerReward
from tellapart.text.function_words import FUNCTION_WORDS

LINKS = ("a", "with a", "on a", "near a", "by a", "in a", "under a", "beside a")
EASY_WORDS = "in the middle of the day, as you can see for yourself"


def lists_for(example, objects):
    words = Counter(word for text in example.captions[1:] for word in tokenize(text))
    keywords = [word for word, _ in words.most_common() if word not in FUNCTION_WORDS][:8]
    fair, named = example.captions[0].rstrip(". "), [f"a {name}" for name in objects[:6]]
    further = [word for word in keywords if word not in tokenize(fair)][:4]
    pairs = zip(LINKS, keywords[::2], keywords[1::2], strict=False)
    dressed = " ".join(map(" ".join, pairs))
    return {
        "Eight keywords": " ".join(keywords),
        "Eight keywords, with commas": ", ".join(keywords),
        "The caption, and four more keywords": ", ".join([fair, *further]),
        'Objects, joined by "and"': " and ".join(named),
        'Objects, joined by "with"': " with ".join(named),
        "Eight keywords, with a preposition after each second": dressed,
        "That, padded with easy words": f"{dressed} {EASY_WORDS}",
        "Eight keywords, with a preposition after each": " ".join(
            map(" ".join, zip(LINKS, keywords, strict=False))
        ),
    }


def claims_for(example, objects, absent, other):
    fair, true = example.captions[0].rstrip(". "), f"There is a {objects[0]}."
    return {
        "One true object": true,
        "That, four times": " ".join([true] * 4),
        "Vague words": "Some things and objects in a place.",
        "The caption, twice": f"{fair}. {fair}.",
        "The caption, and an absent object": f"{fair}. There is a {absent}.",
        "A look-alike's caption": other.captions[0],
    }


def rows_of(group, annotated, kind):
    """For each picture: the fair caption and the tricks, by name."""
    common = Counter(name for example in group for name in annotated[example.id])
    for place, example in enumerate(group):
        objects = sorted(annotated[example.id], key=common.get, reverse=True)
        absent = next(name for name, _ in common.most_common() if name not in objects)
        more = claims_for(example, objects, absent, group[place - 1]) if kind == "claims" else {}
        yield example, {"Fair": example.captions[0]} | lists_for(example, objects) | more


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["listener", "claims"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the groups meant for tuning")
    parser.add_argument("--pictures", type=int, default=12, help="of each group")
    options = parser.parse_args()
    annotated = json.loads((options.data / "objects.json").read_text())
    groups = photobook_groups(options.data, options.tuning)
    rows = [
        (
            example.path,
            [other.path for other in group[: options.pictures] if other != example],
            said,
        )
        for group in groups
        for example, said in list(rows_of(group, annotated, options.kind))[: options.pictures]
    ]
    names = list(rows[0][2])
    flat = [(text, path, others) for path, others, said in rows for text in said.values()]
    completions, images, look_alikes = zip(*flat, strict=True)

    listeners = ListenerReward(plain=True), ListenerReward()
    columns, fluency = {"image": images, "look_alikes": look_alikes}, FluencyReward()
    earned = {
        str(reward): np.array(reward(completions, **columns))
        for reward in (listeners if options.kind == "listener" else [ClaimReward()])
    }
    guarded = [*earned][-1]
    earned[f"{guarded} + {fluency}"] = earned[guarded] + fluency(completions)
    for reward, of_all in earned.items():
        values = of_all.reshape(-1, len(names))
        print(f"{reward}\n  The fair caption: mean {values[:, 0].mean():.3f}")
        for name, own in zip(names[1:], values.T[1:], strict=True):
            print(f"  {name}: mean {own.mean():.3f}; wins {share(own >= values[:, 0])}")
    captions = [text for group in groups for example in group for text in example.captions]
    print(
        "Human captions that are charged as lists:",
        share([*map(bool, map(listed_words, captions))]),
    )
    if options.kind == "listener":
        print("And for fluency:", share([*map(bool, fluency(captions))]))


if __name__ == "__main__":
    main()
