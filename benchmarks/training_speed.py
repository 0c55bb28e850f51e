"""Time a step of each captioner at the papers' sizes: python benchmarks/training_speed.py

One thread, float32, random weights, 36 x 2048 regions, 9,487 words and 16 steps. The unit is one
1024 x 1024 x 1024 matrix product, timed before each repeat. A step includes the optimiser.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from coco_text import coco_captions
from generated_features import WIDTH, generated_features
from stopwatch import timed

from tellapart.captioners.base import Sizes
from tellapart.config.recipe import Recipe
from tellapart.data import Dataset, Example
from tellapart.decoding.search import beam
from tellapart.registry import CAPTIONERS
from tellapart.similar import at_random
from tellapart.text.vocabulary import Vocabulary
from tellapart.training.data import TrainingData
from tellapart.training.losses import Losses
from tellapart.training.trainer import backpropagate, build_optimizer, descend

IMAGES, WORDS = 8_000, 9_487
# ruotianluo/ImageCaptioning.pytorch with its key-value cache on, in the same unit.
TOOLKIT = {
    "transformer": (319, 341, 349),
    "updown": (259, 297, 246),
    "att2in": (68, 74, 129),
    "fc": (59, 71, 129),
}


def in_units(works, repeats):
    """Each work's median cost. They take turns, so that a slow spell of the machine hits all."""
    matrix, costs = torch.rand(1024, 1024), [[] for _ in works]
    for repeat in range(repeats + 1):  # the first warms up
        unit = min(timed(lambda: matrix @ matrix)[1].cpu for _ in range(5))
        for work, own in zip(works, costs, strict=True):
            own.append(timed(partial(work, repeat))[1].cpu / unit)
    return [statistics.median(own[1:]) for own in costs]


def works_of(kind, materials, corpus):
    """XE, SCST and beam search; then XE and SCST with DCR."""
    plain, dcr = (Recipe.load(f"{kind}-scst{suffix}").config() for suffix in ("", "-dcr"))
    features, ids = materials.features, materials.dataset.ids
    torch.manual_seed(0)
    model = CAPTIONERS[plain.model.kind](plain.model, Sizes(len(corpus.vocabulary), WIDTH, WIDTH))
    optimizer = build_optimizer(model, 0.0)

    def step(objectives, repeat):
        backpropagate(model, objectives, features, np.arange(10) + 10 * repeat, repeat, "float32")
        descend(optimizer, 1e-9, 0.1)  # the weights stay random, so no caption ends early

    @torch.no_grad()
    def search(_repeat):
        beam(model.eval(), model.encode(features.batch(range(20))), 5, 16)

    def steps(config):
        losses = Losses(config, materials, corpus, lambda: at_random(ids, 5, 0).rows(ids))
        return [partial(step, losses.of_stage(stage)) for stage in config.stages.values()]

    return [*steps(plain), search, *steps(dcr)]


def materials_in(folder):
    captions = coco_captions(IMAGES)
    examples = (Example(image, tuple(own[:5]), split="train") for image, own in captions.items())
    features = generated_features(list(captions), folder, 128)
    config = Recipe.load("fc", overrides={"text.min_count": 1}).config()
    materials = TrainingData(Dataset(tuple(examples), "COCO"), features, config)
    words = [*materials.corpus.vocabulary.words, *map(str, range(10**6, 10**6 + WORDS))]
    return materials, replace(materials.corpus, vocabulary=Vocabulary(words[:WORDS]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(TOOLKIT))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Model | XE | SCST | Beam 5 | DCR / plain, XE | DCR / plain, SCST |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        materials, corpus = materials_in(Path(folder))
        for kind in options.models:
            costs = in_units(works_of(kind, materials, corpus), options.repeats)
            cells = [
                f"{ours:.0f} / {theirs} ({theirs / ours:.1f}x)"
                for ours, theirs in zip(costs, TOOLKIT[kind], strict=False)
            ]
            ratios = [f"{costs[3] / costs[0]:.2f}", f"{costs[4] / costs[1]:.2f}"]
            print("|", " | ".join([kind, *cells, *ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
