"""CIDEr-pick of published systems, people and controls on COCO's Karpathy test split.

python -m benchmarks.quality.pick_of_systems [--data ../shared/data]
"""

import argparse
import random
from pathlib import Path

from tellapart import score
from tellapart.data import as_references, as_results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    coco = parser.parse_args().data / "coco"
    five = as_references(coco / "karpathy_test.json").references
    four = {image: captions[1:5] for image, captions in five.items()}
    systems = {path.stem: as_results(path) for path in sorted((coco / "outputs").glob("*.json"))}
    best = systems["tda_csgd"]
    shuffled = dict(zip(best, random.Random(0).sample([*best.values()], len(best)), strict=True))
    systems |= {"tda_csgd, shuffled": shuffled, "nonsense": dict.fromkeys(five, "zorp blim")}
    rows = [(name, five, captions) for name, captions in systems.items()]
    rows += [
        ("a person, four references", four, {image: own[0] for image, own in five.items()}),
        ("tda_csgd, four references", four, best),
    ]
    print("| Captions | CIDEr-pick | CIDEr | CIDErBtw |\n|---|--:|--:|--:|")
    for name, references, captions in rows:
        (system,) = score(
            references,
            {name: captions},
            similar=coco / "similar_test.json",
            metrics="cider_pick,ciderbtw",
            subset=True,
            bootstrap=1000,
        ).systems
        pick = "{:.1f} [{:.1f}, {:.1f}]".format(
            system["cider_pick"], *system.intervals["cider_pick"]
        )
        print(f"| {name} | {pick} | {system['cider']:.1f} | {system['ciderbtw']:.1f} |")


if __name__ == "__main__":
    main()
