"""How alike a dataset's references are: python -m benchmarks.quality.reference_agreement DATA...

Each image's first reference is scored against its others. CIDEr depends on the number of images,
so every dataset gives the same number, from its validation split.
"""

import argparse

import tellapart
from tellapart.data import read_dataset

IMAGES = 200


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    for data in parser.parse_args().data:
        examples = read_dataset(data).split("val").examples[:IMAGES]
        others = {example.id: example.captions[1:] for example in examples}
        firsts = {example.id: example.captions[0] for example in examples}
        print(f"{data}: CIDEr {tellapart.score(others, firsts, metrics='cider')['cider']:.1f}")


if __name__ == "__main__":
    main()
