"""Whether the rewards teach: python -m benchmarks.quality.grpo PHOTOBOOK --out DIR

It runs examples/grpo.py on PhotoBook's tuning groups, and compares the model's greedy replies
for the other groups, before and after. Run again, it goes on.
"""

import argparse
import hashlib
import json
from copy import copy
from functools import cache
from pathlib import Path

import numpy as np
import torch

import tellapart
from benchmarks.quality.distinctive_captions import with_interval
from benchmarks.quality.look_alike_groups import Judge, photobook_groups
from examples import grpo
from tellapart.captioning.backends.vqa import Blip
from tellapart.core.config import SIGLIP, SMOLVLM
from tellapart.data.images import load_image
from tellapart.models.features.encoders import _Backbone
from tellapart.models.pretrained.language import VisionLanguageModel

METRICS = ["faithfulness", "chair", "length"]
LOOK_ALIKES = 3


def _key(pixels):
    return hashlib.sha256(pixels.float().numpy().tobytes()).digest()


def remember_tower(tower):
    """A frozen tower would take most of a CPU's time: TRL runs it twice for each reply."""
    forward, seen = tower.forward, {}

    def remembered(pixel_values, patch_attention_mask, **options):
        for pixels, mask in zip(pixel_values, patch_attention_mask, strict=True):
            if _key(pixels) not in seen:
                with torch.no_grad():
                    seen[_key(pixels)] = forward(pixels[None], mask[None], **options)
        output = copy(seen[_key(pixel_values[0])])
        states = [seen[_key(pixels)].last_hidden_state for pixels in pixel_values]
        output.last_hidden_state = torch.cat(states)
        return output

    tower.forward = remembered


def remember(kind, name, key):
    """Likewise the rewards' towers, since the same few pictures come again and again."""
    method, seen = getattr(kind, name), {}

    def remembered(self, pixels):
        if (id(self), key(pixels)) not in seen:
            seen[id(self), key(pixels)] = method(self, pixels)
        return seen[id(self), key(pixels)]

    setattr(kind, name, remembered)


def replies(trainer, groups, path):
    found = json.loads(path.read_text()) if path.exists() else {}
    processor = trainer.processing_class
    question = [{"type": "image"}, {"type": "text", "text": grpo.PROMPT}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True
    )
    for group in (group for group in groups if group[0].id not in found):
        images = [[load_image(example.path)] for example in group]
        inputs = processor(images=images, text=[prompt] * len(group), return_tensors="pt")
        tokens = trainer.model.eval().generate(
            **inputs, max_new_tokens=grpo.MOST_TOKENS, do_sample=False, use_cache=True
        )
        said = processor.batch_decode(tokens[:, inputs.input_ids.shape[1] :], True)
        found |= {example.id: text.strip() for example, text in zip(group, said, strict=True)}
        path.write_text(json.dumps(found, indent=1))
    return found


def report(systems, groups, data):
    examples = [example for group in groups for example in group]
    scores = tellapart.score(
        {example.id: example.captions for example in examples},
        systems,
        metrics=METRICS,
        images=data / "images",
        objects=data / "objects.json",
    )
    print(scores.format("markdown"))
    for key, (low, high) in scores["after"].difference_intervals.items():
        print(f"{key}: {scores['after'].differences[key]:+.1f} ({low:+.1f} to {high:+.1f})")
    judge = Judge(groups)
    right = [judge([own[example.id] for example in examples])[0] for own in systems.values()]
    print("Right image:", *map(with_interval, right), with_interval(np.subtract(*right[::-1]), "+"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=75)
    options = parser.parse_args()
    look_alikes = {
        example.path: [other.path for other in (2 * group)[place + 1 :][:LOOK_ALIKES]]
        for group in photobook_groups(options.data, tuning=True)
        for place, example in enumerate(group)
    }
    short_run = {"learning_rate": 5e-4, "gradient_checkpointing": False, "logging_steps": 1}
    short_run |= {"max_steps": options.steps, "save_steps": 5, "save_total_limit": 1}
    # One picture a step, so that a CPU gets through more steps, and pads less.
    short_run |= {"per_device_train_batch_size": 4}
    if torch.cpu._is_avx512_bf16_supported():
        short_run["model_init_kwargs"] = {"dtype": "bfloat16"}
    rows = grpo.rows_of(look_alikes)
    trainer = grpo.trainer_for(rows, SMOLVLM, SIGLIP, str(options.out), **short_run)
    claims, listener = trainer.reward_funcs
    listener._fluency = claims._fluency  # both ask it about the same sentences
    claims._fluency._value = cache(claims._fluency._value)
    remember_tower(trainer.model.base_model.model.model.vision_model)
    remember(_Backbone, "features", lambda pixels: _key(pixels[0]["pixel_values"]))
    for kind in VisionLanguageModel, Blip:
        remember(kind, "embeddings_of", _key)

    trainer.train(resume_from_checkpoint=any(options.out.glob("checkpoint-*")))
    groups = photobook_groups(options.data, tuning=False)
    after = replies(trainer, groups, options.out / "after.json")
    with trainer.model.disable_adapter():
        before = replies(trainer, groups, options.out / "before.json")
    report({"before": before, "after": after}, groups, options.data)


if __name__ == "__main__":
    main()
