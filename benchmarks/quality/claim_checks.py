"""How well `caption --check` finds false claims.

python -m benchmarks.quality.claim_checks PHOTOBOOK

In each group, every other image has its own first human caption, and the rest have that of the
image before. A claim counts if it names one of COCO's objects, and is false if its picture lacks
one of those. A wrong colour or action is thus taken as true, which understates precision.
"""

import argparse
import json
import tempfile
from pathlib import Path

import tellapart
from benchmarks.quality.distinctive_captions import share
from benchmarks.quality.look_alike_groups import photobook_groups
from tellapart.captioning.claims import Wording
from tellapart.scoring.objects import ObjectNames


def verdicts_on(captions):
    rows = [{"file_name": str(path.resolve()), "text": text} for path, text in captions.items()]
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "captions.json"
        table.write_text(json.dumps(rows))
        return list(tellapart.check_captions(table).verdicts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the groups meant for tuning")
    parser.add_argument("--groups", type=int, help="only the first so many")
    parser.add_argument("--synonyms", type=Path)
    options = parser.parse_args()
    annotated = json.loads((options.data / "objects.json").read_text())
    names = ObjectNames.read(options.synonyms)

    def objects_in(text):
        return {mention.kind for mention in names.mentions(text)}

    claims, own_flagged = [], []  # of each claim: whether it is false, and whether it was named
    for group in photobook_groups(options.data, options.tuning)[: options.groups]:
        texts = {e.path: group[row - row % 2].captions[0] for row, e in enumerate(group)}
        for row, (example, verdict) in enumerate(zip(group, verdicts_on(texts), strict=True)):
            there = set(annotated[example.id]).union(*map(objects_in, example.captions))
            for claim in Wording.of(texts[example.path]).claims:
                if named := objects_in(claim.text):
                    claims.append((bool(named - there), str(claim) in verdict.unsupported))
                if not row % 2:
                    own_flagged.append(str(claim) in verdict.unsupported)
    print("Precision:", share([is_false for is_false, flagged in claims if flagged]))
    print("Recall:", share([flagged for is_false, flagged in claims if is_false]))
    print("Claims of an image's own human caption that were named:", share(own_flagged))


if __name__ == "__main__":
    main()
