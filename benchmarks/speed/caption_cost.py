"""Time `caption` beside plain `generate`: python -m benchmarks.speed.caption_cost PHOTOS

Both start from the files with an empty cache, and both load their models. The peer has the same
model, precision, prompt, image settings and token limit.
"""

import argparse
import os
import tempfile
from pathlib import Path

import torch

import tellapart
from benchmarks.speed.stopwatch import peak_megabytes, timed
from tellapart.core.config import CAPTION_MODEL, PROMPT
from tellapart.data.images import find_images, load_image
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import VisionLanguageModel, captioning_precision

TOKENS = 37  # as `caption` allows


def generate(files):
    source, cpu = ModelRef.find(CAPTION_MODEL), torch.device("cpu")
    model = VisionLanguageModel(source, cpu, captioning_precision(source, "auto", cpu))
    for file in files:
        inputs = model.inputs(load_image(file), PROMPT)
        model.model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)


def uncached(files, **options):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TELLAPART_CACHE"] = cache
        return tellapart.caption(files, device="cpu", **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=25)
    options = parser.parse_args()
    files = list(find_images([options.photos]).values())[: options.images]
    generate(files[:1])  # the imports are paid for by neither
    _, theirs = timed(lambda: generate(files))
    _, plain = timed(lambda: uncached(files, distinct=0))
    captions, ours = timed(lambda: uncached(files))
    for name, text in captions.items():
        print(name, text, captions.verdicts[name], sep="\t")
    print(f"{len(files)} images. generate: {theirs}. --distinct 0: {plain}. caption: {ours}.")
    print(f"CPU ratios: {ours.cpu / theirs.cpu:.2f} and {ours.cpu / plain.cpu:.2f}.")
    print(f"Peak memory: {peak_megabytes():,.0f} MB.")


if __name__ == "__main__":
    main()
