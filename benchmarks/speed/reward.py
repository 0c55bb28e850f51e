"""Time the CIDEr-D reward beside pycocoevalcap's scorer: python -m benchmarks.speed.reward

A step is 50 new images with 6 candidates each, spliced from the images' own captions so that they
match as a trained model's samples do. DCR adds the 25 captions of five other images. The peer also
counts the batch's document frequencies, which its interface cannot skip.
"""

import argparse
from functools import partial
from itertools import chain

import numpy as np
from pycocoevalcap.cider.cider import Cider

from benchmarks.coco_text import coco_captions
from benchmarks.speed.stopwatch import timed
from tellapart.text.ngrams import CiderD, IdfTable
from tellapart.text.tokenizer import tokenize

IMAGES, CANDIDATES, CAPTIONS = 50, 6, 5
STEPS, PEER_STEPS = 200, 5


def make_step(generator, captions, similar):
    images = generator.choice(len(captions), (IMAGES, 1 + similar), replace=False)
    candidates = [
        captions[image][start][:5] + captions[image][end][5:]
        for image in images[:, 0]
        for start, end in generator.integers(CAPTIONS, size=(CANDIDATES, 2))
    ]
    rows = (images[:, :, None] * CAPTIONS + np.arange(CAPTIONS)).reshape(IMAGES, -1)
    rows = rows.repeat(CANDIDATES, axis=0)
    return candidates, np.indices(rows.shape)[0], rows


def as_peer_input(step, references):
    candidates, _, rows = step
    gts = {i: [" ".join(references[row]) for row in own] for i, own in enumerate(rows)}
    return gts, {i: [" ".join(candidate)] for i, candidate in enumerate(candidates)}


def compare(scorer, steps, references):
    # The two take turns, so that a change in the machine's speed meets both.
    ours = theirs = np.zeros(2)
    for turn in range(PEER_STEPS):
        some = steps[turn::PEER_STEPS]
        inputs = as_peer_input(some[0], references)
        ours = ours + timed(lambda some=some: [scorer.score_pairs(*step) for step in some])[1]
        theirs = theirs + timed(partial(Cider().compute_score, *inputs))[1]
    print(f"{IMAGES * CANDIDATES} candidates x {steps[0][2].shape[1]} references, ms a step")
    for clock, own, peer in zip(("wall", "CPU"), ours, theirs, strict=True):
        own, peer = 1000 * own / STEPS, 1000 * peer / PEER_STEPS
        print(f"  {clock}: pycocoevalcap {peer:.0f}, tellapart {own:.2f}, ratio {peer / own:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, help="in the training set; default: all 123,287")
    captions = [
        [[*tokenize(text), "<end>"] for text in texts[:CAPTIONS]]
        for texts in coco_captions(parser.parse_args().images).values()
    ]
    references = list(chain.from_iterable(captions))
    scorer, seconds = timed(lambda: CiderD(references, IdfTable.from_documents(captions)))
    print(f"Reading {len(references):,} references, once: {seconds}")
    generator = np.random.default_rng(0)
    for similar in (0, 5):
        compare(scorer, [make_step(generator, captions, similar) for _ in range(STEPS)], references)


if __name__ == "__main__":
    main()
