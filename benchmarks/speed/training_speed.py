"""Time a step of each captioner against an older commit: python -m benchmarks.speed.training_speed

One thread, float32, and the papers' sizes with random weights: 36 x 2048 regions, 9,487 words and
16 steps. A step includes the optimiser. Each commit builds the work with its own copy of this file,
in a process of its own, and the two take turns, so that a slow spell of the machine hits both.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.coco_text import coco_captions
from benchmarks.speed.generated_features import WIDTH, generated_features
from tellapart.core.config.recipe import Recipe
from tellapart.core.registry import CAPTIONERS
from tellapart.data import Dataset, Example
from tellapart.models.captioners.base import Sizes
from tellapart.models.decoding.search import beam
from tellapart.similar import at_random
from tellapart.text.vocabulary import Vocabulary
from tellapart.training.data import TrainingData
from tellapart.training.losses import Losses
from tellapart.training.trainer import backpropagate, build_optimizer, optimizer_step

IMAGES, WORDS = 8_000, 9_487
MODELS = ["transformer", "updown", "att2in", "fc"]
WORKER = """
import sys, tempfile, time, pathlib, torch, training_speed
torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as folder:
    shared, built = training_speed.materials_in(pathlib.Path(folder)), None
    for kind, work, repeat in map(str.split, sys.stdin):
        if kind != built:
            works, built = training_speed.works_of(kind, *shared), kind
        started = time.process_time()
        works[int(work)](int(repeat))
        print(time.process_time() - started, flush=True)
"""


def works_of(kind, materials, corpus):
    """XE, SCST and beam search; then XE and SCST with DCR."""
    plain, dcr = (Recipe.load(f"{kind}-scst{suffix}").config() for suffix in ("", "-dcr"))
    features, ids = materials.features, materials.dataset.ids
    torch.manual_seed(0)
    model = CAPTIONERS[plain.model.kind](plain.model, Sizes(len(corpus.vocabulary), WIDTH, WIDTH))
    optimizer = build_optimizer(model, 0.0)

    def step(objectives, repeat):
        backpropagate(model, objectives, features, np.arange(10) + 10 * repeat, repeat, "float32")
        optimizer_step(optimizer, 1e-9, 0.1)  # the weights stay random, so no caption ends early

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


@contextmanager
def timer_of(tree):
    """A function that does one of the works with this tree's code, and gives its CPU seconds."""
    paths = {"PYTHONPATH": os.pathsep.join(str(tree / part) for part in ("src", "benchmarks"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", WORKER], env=os.environ | paths, **pipes
    ) as worker:

        def seconds(kind, work, repeat):
            print(kind, work, repeat, file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        yield seconds


def row_of(kind, ours, theirs, repeats):
    turns = [(timer, work) for work in range(3) for timer in (ours, theirs)]
    turns += [(ours, 3), (ours, 4)]
    rounds = [[timer(kind, work, repeat) for timer, work in turns] for repeat in range(repeats + 1)]
    xe, old_xe, scst, old_scst, search, old_search, dcr_xe, dcr_scst = np.array(rounds[1:]).T
    pairs = (xe, old_xe), (scst, old_scst), (search, old_search)
    cells = [f"{np.median(new):.2f} s, {np.median(old / new):.2f} x" for new, old in pairs]
    return [kind, *cells, *(f"{np.median(ratio):.2f}" for ratio in (dcr_xe / xe, dcr_scst / scst))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--against", default="3030100", metavar="COMMIT")
    parser.add_argument("--repeats", type=int, default=5, help="after one to warm up")
    options, root = parser.parse_args(), Path(__file__).resolve().parents[2]
    with tempfile.TemporaryDirectory() as older:
        archive = subprocess.check_output(["git", "archive", options.against], cwd=root)
        subprocess.run(["tar", "-x"], input=archive, cwd=older, check=True)
        print("| Model | XE | SCST | Beam 5 | DCR / plain, XE | DCR / plain, SCST |")
        print("|---|--:|--:|--:|--:|--:|")
        with timer_of(root) as ours, timer_of(Path(older)) as theirs:
            for kind in options.models:
                print("|", " | ".join(row_of(kind, ours, theirs, options.repeats)), "|", flush=True)


if __name__ == "__main__":
    main()
