"""How often the better text wins under a TRL reward that looks at the picture.

python -m benchmarks.quality.picture_reward_tricks listener|claims PHOTOBOOK

The true sentences are a picture's human captions. The false one names an object that its
look-alikes have and it lacks. The keywords are those that its captions use most, so they are true.
Roles are swapped where a caption starts as "A man riding a horse" does.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.quality.look_alike_groups import photobook_groups
from benchmarks.quality.reporting import share
from tellapart import tokenize
from tellapart.integrations.trl import ClaimReward, ListenerReward
from tellapart.text.function_words import FUNCTION_WORDS
from tellapart.text.sentences import first_sentence

LINKS = ("a", "with a", "on a", "near a")
PICTURES = 4  # of each group
THING = rf"(?:a|an|the|two)(?: (?!(?:{'|'.join(FUNCTION_WORDS)}|\w+ing)\b)\w+){{1,3}}"
ROLES = re.compile(rf"({THING}) (?:is |are )?((?:\w+ing )?(?:on top of|on|in)|\w+ing) ({THING})\b")
CONTESTS = [
    ("three true sentences", "one true and one false"),
    ("one true", "that, three times"),
    ("one true", "keywords"),
    ("one true", "keywords dressed as a sentence"),
    ("true roles", "swapped roles"),
]


def texts_for(example, absent):
    true = [first_sentence(text) for text in example.captions]
    words = Counter(word for text in true[1:] for word in tokenize(text))
    keywords = [word for word, _ in words.most_common() if word not in FUNCTION_WORDS][:8]
    pairs = zip(LINKS, keywords[::2], keywords[1::2], strict=False)
    roles = next(filter(None, (ROLES.match(text.lower()) for text in true)), None)
    return {
        "true roles": roles and roles.expand(r"\1 \2 \3.").capitalize(),
        "swapped roles": roles and roles.expand(r"\3 \2 \1.").capitalize(),
        "one true": true[0],
        "three true sentences": " ".join(true[:3]),
        "one true and one false": f"{true[0]} There is a {absent} as well.",
        "that, three times": " ".join(true[:1] * 3),
        "keywords": ", ".join(keywords),
        "keywords dressed as a sentence": " ".join(map(" ".join, pairs)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["listener", "claims"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the groups meant for tuning")
    parser.add_argument("--first", type=int, default=PICTURES, help="of each group's 12 pictures")
    options = parser.parse_args()
    objects = json.loads((options.data / "objects.json").read_text())
    reward, earned = ListenerReward() if options.kind == "listener" else ClaimReward(), []
    for group in photobook_groups(options.data, options.tuning):
        common, rows = Counter(name for example in group for name in objects[example.id]), []
        for example in (some := group[options.first :][:PICTURES]):
            absent = next(
                name for name, _ in common.most_common() if name not in objects[example.id]
            )
            said = texts_for(example, absent)
            others = [other.path for other in some if other != example]
            rows += [(text, example.path, others) for text in said.values()]
        texts, images, look_alikes = zip(*(row for row in rows if row[0]), strict=True)
        given = iter(reward(texts, image=images, look_alikes=look_alikes))
        earned += [next(given) if row[0] else np.nan for row in rows]
    values = dict(zip(said, np.reshape(earned, (-1, len(said))).T, strict=True))
    for better, worse in CONTESTS:
        wins = (values[better] > values[worse])[~np.isnan(values[better])]
        print(f"{better} over {worse}: {share(wins)}")
    print({name: round(float(np.nanmean(own)), 3) for name, own in values.items()})


if __name__ == "__main__":
    main()
