"""Time the main work on whatever device is there: python -m benchmarks.speed.device

Steps and beam search have the papers' sizes: random weights, 36 x 2048 regions and 9,487 words.
The verbs run the default hub models on drawn scenes, from an empty cache, and their times include
loading the models. All times are wall times, taken once the device has finished.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import tellapart
from benchmarks.speed.encoders import flops_of
from benchmarks.speed.generated_features import WIDTH, generated_features
from benchmarks.speed.stopwatch import timed
from tellapart.core.config import CAPTION_MODEL, SIGLIP
from tellapart.core.config.recipe import Recipe
from tellapart.core.registry import CAPTIONERS
from tellapart.data import Dataset, Example, read_dataset
from tellapart.models.captioners.base import Sizes
from tellapart.models.decoding.search import beam
from tellapart.models.devices import choose_device, in_precision
from tellapart.training.data import TrainingData
from tellapart.training.losses import objectives_of
from tellapart.training.objectives.context import Context
from tellapart.training.scenes import write_scenes
from tellapart.training.trainer import backpropagate, build_optimizer, optimizer_step

KINDS = ["transformer", "updown", "att2in", "fc"]
IMAGES, WORDS, CAPTION_WORDS = 1_000, 9_487, 15
IMAGES_PER_STEP, IMAGES_PER_SEARCH = 10, 20
CAPTIONED_SHARE = 4  # `caption` gets one in so many of the images


def print_row(name, device, count, unit, work, flops=0):
    def finish():
        torch.zeros(1, device=device).item()  # behind all that the device still has to do

    if is_cuda := device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    finish()
    _, seconds = timed(lambda: (work(), finish()))
    peak = f"{torch.cuda.max_memory_allocated(device) / 1e6:,.0f} MB" if is_cuda else ""
    cells = name, f"{count} {unit}", f"{seconds.wall:.2f}", f"{count / seconds.wall:.2f}"
    rate = f"{flops / seconds.wall / 1e9:,.0f}" if flops else ""
    print("|", " | ".join([*cells, rate, peak]), "|", flush=True)


def training_data(folder, device):
    """Five captions an image, of random words that are all equally common."""
    words = np.random.default_rng(0).permutation(IMAGES * 5 * CAPTION_WORDS) % WORDS
    examples = tuple(
        Example(str(image), tuple(" ".join(f"w{w}" for w in one) for one in own), split="train")
        for image, own in enumerate(words.reshape(IMAGES, 5, -1).tolist())
    )
    features = generated_features([example.id for example in examples], folder, 128)
    config = Recipe.load("fc", overrides={"text.min_count": 1}).config()
    return TrainingData(Dataset(examples, "generated"), replace(features, device=device), config)


def time_captioner(kind, data, steps, precision):
    config = Recipe.load(f"{kind}-scst", overrides={"precision": precision}).config()
    features, device = data.features, data.features.device
    torch.manual_seed(0)
    sizes = Sizes(len(data.corpus.vocabulary), WIDTH, WIDTH)
    model = CAPTIONERS[config.model.kind](config.model, sizes).to(device)
    optimizer, precision = build_optimizer(model, 0.0), model.training_precision(config, device)

    def train(objectives, count):
        for step in range(count):
            rows = (np.arange(IMAGES_PER_STEP) + IMAGES_PER_STEP * step) % IMAGES
            backpropagate(model, objectives, features, rows, step, precision)
            optimizer_step(optimizer, 1e-9, 0.1)  # the weights stay random: no caption ends early

    @torch.no_grad()
    def search(count):
        with in_precision(precision, device):
            for _ in range(count):
                memory = model.eval().encode(features.batch(range(IMAGES_PER_SEARCH)))
                beam(model, memory, 5, config.text.max_words).tokens.tolist()

    context = Context(config, data.corpus, features, find_neighbours=None, listener=None)
    xe, scst = (partial(train, objectives_of(stage, context)) for stage in config.stages.values())
    for name, work, count, unit in [
        ("XE", xe, steps, "steps"),
        ("SCST", scst, steps, "steps"),
        ("Beam 5", search, steps * IMAGES_PER_SEARCH, "images"),
    ]:
        flops = steps * flops_of(partial(work, 1))
        work(1)  # to warm up
        print_row(f"{name}, {kind}, {precision}", device, count, unit, partial(work, steps), flops)


def time_verbs(folder, device, images, options):
    def features(scenes, device):
        precision = options.precision
        tellapart.extract_features(scenes, encoder=options.clip, precision=precision, device=device)

    def judge(scenes, device):
        captions = {image: own[0] for image, own in read_dataset(scenes).references.items()}
        tellapart.score(scenes, captions, judge=options.clip, k=1, device=device)

    def caption(scenes, device, distinct=None):
        settings = {"listener": options.clip, "precision": options.precision, "distinct": distinct}
        tellapart.caption(sorted(scenes.glob("*.png")), options.model, device=device, **settings)

    def uncached(verb, scenes):
        os.environ["TELLAPART_CACHE"] = tempfile.mkdtemp(dir=folder)
        verb(scenes, str(device))

    # Downloads and imports are paid for by no row.
    uncached(partial(caption, distinct=0), write_scenes(folder / "warm-up", 1))
    for name, verb, count in [
        ("features", features, images),
        ("score --judge", judge, images),
        ("caption", caption, max(2, images // CAPTIONED_SHARE)),
    ]:
        scenes = write_scenes(folder / verb.__name__, count)
        print_row(f"`{name}`", device, count, "images", partial(uncached, verb, scenes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=["auto", "float32", "bfloat16"])
    parser.add_argument("--steps", type=int, help="by default 2 on a CPU, and else 50")
    parser.add_argument("--images", type=int, help="by default 12 on a CPU, and else 400")
    parser.add_argument("--clip", default=SIGLIP, help="the encoder, judge and listener")
    parser.add_argument("--model", default=CAPTION_MODEL, help="the model of `caption`")
    options = parser.parse_args()
    device = choose_device(options.device)
    steps, images = (2, 12) if device.type == "cpu" else (50, 400)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"On {name}, with torch {torch.__version__}. CPU threads: {torch.get_num_threads()}.\n")
    print("| Work | Amount | Seconds | A second | GFLOP/s | Peak GPU memory |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        data = training_data(Path(folder, "store"), device)
        for kind in options.kinds:
            time_captioner(kind, data, options.steps or steps, options.precision)
        time_verbs(Path(folder), device, options.images or images, options)


if __name__ == "__main__":
    main()
