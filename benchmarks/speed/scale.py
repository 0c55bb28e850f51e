"""Time and memory of each part of training on COCO's captions: python -m benchmarks.speed.scale

The features are generated, 36 x 2048 an image, and take 151 KB of disk each. 5,000 images are held
out for decoding and scoring, or an eighth of a small set. It reads /proc, and so needs Linux.
"""

import argparse
import re
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import tellapart
from benchmarks.coco_text import coco_captions
from benchmarks.speed.generated_features import WIDTH, generated_features
from tellapart.core.config.recipe import Recipe
from tellapart.core.registry import CAPTIONERS
from tellapart.data import Dataset, Example
from tellapart.models.beams import best_captions
from tellapart.models.captioners.base import Sizes
from tellapart.models.captioners.folder import TrainedModel
from tellapart.training.data import TrainingData
from tellapart.training.losses import Losses
from tellapart.training.similar_sets import build_sets
from tellapart.training.trainer import backpropagate, build_optimizer, optimizer_step

SETTINGS = {
    "similar.by": "cider",
    "model": {"width": 256, "layers": 2, "encoder_layers": 0, "heads": 4, "feed_forward": 1024},
    "decoding.beam": 3,
}
IMAGES_PER_STEP = 10


def own_megabytes():
    """Without the pages of mapped files, which the system takes back when it needs them."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


@contextmanager
def measured(part):
    readings, done = [own_megabytes()], threading.Event()

    def watch():
        while not done.wait(0.05):
            readings.append(own_megabytes())

    watcher, started = threading.Thread(target=watch, daemon=True), time.process_time()
    watcher.start()
    yield
    done.set()
    print(
        f"| {part} | {time.process_time() - started:.1f} s | {max(readings):,.0f} MB |", flush=True
    )


def dataset_of(images):
    captions = coco_captions(images)
    held_out = min(5_000, len(captions) // 8)
    examples = (
        Example(image, tuple(own), split="test" if row < held_out else "train")
        for row, (image, own) in enumerate(captions.items())
    )
    return Dataset(tuple(examples), "COCO")


def go_through(materials, steps):
    config, train, test = materials.config, *map(materials.dataset.split, ("train", "test"))
    with measured("Tokens and the n-gram index"):
        corpus = materials.corpus
        _ = corpus.cider
    with measured("Similar sets by CIDEr"):
        neighbours = build_sets(train, config.similar, materials).rows(train.ids)
    with measured("Caption weights"):
        losses = Losses(config, materials, corpus, lambda: neighbours)
        stages = {name: losses.of_stage(stage) for name, stage in config.stages.items()}
    features, random = materials.features_of("train"), np.random.default_rng(0)
    model = CAPTIONERS[config.model.kind](config.model, Sizes(len(corpus.vocabulary), WIDTH, WIDTH))
    model.fit_feature_scale(features.sample())
    optimizer = build_optimizer(model, 0.0)
    for name, objectives in stages.items():
        with measured(f"{steps} steps of {name}"):
            for step in range(steps):
                rows = random.choice(len(features), IMAGES_PER_STEP, replace=False)
                backpropagate(model, objectives, features, rows, step, "float32")
                optimizer_step(optimizer, config.stages[name].learning_rate, 0.1)
    with measured(f"Beam search and scores of {len(test):,} images"):
        trained = TrainedModel(model, corpus.vocabulary, features.encoder, config)
        captions = best_captions(trained, materials.features_of("test"))
        with warnings.catch_warnings(action="ignore"):  # random features teach no captioning
            tellapart.score(test.references, captions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, help="default: all 123,287")
    parser.add_argument("--features", type=int, help="how many different ones; default: all")
    parser.add_argument("--steps", type=int, default=200, help="of each stage")
    options = parser.parse_args()
    dataset = dataset_of(options.images)
    config = Recipe.load("transformer-scst-dcr", overrides=SETTINGS).config()
    different = options.features or len(dataset)
    print(f"| {len(dataset):,} images | CPU time | Peak memory |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        with measured(f"Storing {different:,} features"):
            features = generated_features(dataset.ids, Path(folder), different)
        go_through(TrainingData(dataset, features, config), options.steps)


if __name__ == "__main__":
    main()
