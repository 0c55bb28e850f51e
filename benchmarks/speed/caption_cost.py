"""Time `caption` beside plain `generate`: python -m benchmarks.speed.caption_cost PHOTOS

Both start from the files with an empty cache, and both load their models. The peer has the same
model, precision, prompt, image settings and token limit. With --endpoint, a chat server's plain
captions are timed too, once it has loaded its model.
"""

import argparse
import base64
import os
import tempfile
from pathlib import Path

import httpx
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


def served(files, endpoint):
    for file in files:
        address = f"data:image/jpeg;base64,{base64.b64encode(file.read_bytes()).decode()}"
        parts = [{"type": "image_url", "image_url": {"url": address}}]
        messages = [{"role": "user", "content": [*parts, {"type": "text", "text": PROMPT}]}]
        body = {"messages": messages, "max_tokens": TOKENS, "temperature": 0}
        httpx.post(f"{endpoint}/chat/completions", json=body, timeout=600).raise_for_status()


def uncached(files, **options):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TELLAPART_CACHE"] = cache
        return tellapart.caption(files, device="cpu", **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=25)
    parser.add_argument("--endpoint", help="such as http://127.0.0.1:8080/v1")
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
    if options.endpoint:
        print(f"The server: {timed(lambda: served(files, options.endpoint))[1].wall:.1f} s wall.")
    print(f"Peak memory: {peak_megabytes():,.0f} MB.")


if __name__ == "__main__":
    main()
