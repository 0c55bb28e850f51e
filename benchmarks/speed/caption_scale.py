"""How `caption` grows with a folder ten times as large: python -m benchmarks.speed.caption_scale

The models are tiny and random, so that only our own work shows. They do run, but sentences and
answers are then drawn by chance in their place, to give the checks their usual work. As many
images are kept in mind as of the default model. Each size has a fresh process and an empty cache,
and its time leaves out the imports. Its memory counts the mapped pages of the cache's files.
"""

import argparse
import multiprocessing
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import transformers as hf
from PIL import Image

import tellapart
from benchmarks.speed.stopwatch import peak_megabytes, timed
from tellapart.captioning import models
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.models.pretrained.hub import transformers_silenced
from tests import tiny_models

SIDE, WIDTH = 128, 128  # large enough that holding every picture, or its state, would show
BATCH = 52  # the default model's, on a CPU in float32
COLOURS = ["red", "blue", "green", "white", "black", "yellow"]
THINGS = ["mug", "vase", "dog", "cat", "lamp", "chair", "book", "hat", "bowl", "kite", "bag"]


class StandIn(PrefixCachedModel):
    def write(self, requests):
        self.pretrained.batcher.room = BATCH * self._reader.bytes_seen
        brief = {one._replace(max_tokens=3): one for one in requests}
        for done in super().write(list(brief)):
            yield {brief[one]: sentence_for(brief[one]) for one in done}

    def answer(self, questions):
        for done in super().answer(questions):
            yield {one: random.Random(repr(one)).gauss(2, 3) for one in done}


def sentence_for(request):
    chance = random.Random(repr(request))
    first, second, third = (f"{chance.choice(COLOURS)} {t}" for t in chance.sample(THINGS, 3))
    if request.opening:
        return f"{request.opening} a {first}."
    return f"A {first} with a {second} beside a {third}."


def save_models(folder):
    model, processor = tiny_models.llava()
    text = model.config.text_config
    text.hidden_size, text.head_dim, text.num_hidden_layers = WIDTH, WIDTH // 2, 1
    for part in hf.LlavaForConditionalGeneration(model.config), processor:
        part.save_pretrained(folder / "speaker")
    tiny_models.save("siglip", folder / "listener")


def draw(folder, count):
    folder.mkdir()
    for number in range(count):
        blocks = np.random.default_rng([count, number]).integers(
            256, size=(4, 4, 3), dtype=np.uint8
        )
        Image.fromarray(blocks).resize((SIDE, SIDE), Image.NEAREST).save(folder / f"{number}.jpg")
    return folder


def measure(folder, warm_up, photos, style):
    def caption(images):
        options = {"listener": str(folder / "listener"), "out": images / "metadata.jsonl"}
        return tellapart.caption(images, folder / "speaker", style=style, **options)

    os.environ |= {"TELLAPART_CACHE": f"{photos}-cache", "CUDA_VISIBLE_DEVICES": ""}
    models.PrefixCachedModel = StandIn
    caption(warm_up)
    captions, seconds = timed(lambda: caption(photos))
    pictures = sum(not verdict.is_copy for verdict in captions.verdicts.values())
    return pictures, seconds.cpu, peak_megabytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=150, help="of the smaller folder")
    parser.add_argument("--style", default="sentence")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        with transformers_silenced():
            save_models(folder := Path(name))
        print("| Images | CPU time | Peak memory |\n|--:|--:|--:|")
        for count in options.images, 10 * options.images:
            warm_up = draw(folder / f"before-{count}", 4)
            given = folder, warm_up, draw(folder / str(count), count), options.style
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                rows.append(fresh.submit(measure, *given).result())
            print("| {:,} | {:.1f} s | {:,.0f} MB |".format(*rows[-1]), flush=True)
    small, large = np.array(rows)
    print("| {:.1f} x | {:.1f} x | {:.2f} x |".format(*large / small))
    images, _, megabytes = large - small
    print(f"Each further image takes {1000 * megabytes / images:.0f} KB.")


if __name__ == "__main__":
    main()
