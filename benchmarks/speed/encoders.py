"""Each frozen encoder against transformers' float32: python -m benchmarks.speed.encoders PHOTOS

The limit is the encoder's FLOPs at the best rate that one float32 product reaches on this CPU.
"""

import argparse
from functools import partial
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.stopwatch import timed
from tellapart.captioning.backends.vqa import fuse_attention
from tellapart.core.config import CAPTION_MODEL, CHECKER, SIGLIP
from tellapart.data.images import find_images, load_image
from tellapart.models.features.encoders import processed
from tellapart.models.pretrained.families import load_processor
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.packing import INT8, Int8Linear, PackedLinear, pack

CAPTIONS = [
    f"{who} {where}"
    for who in ("a brown dog runs", "two girls in red coats sit", "a man with a bike waits", "snow")
    for where in ("on the beach", "beside a stone wall", "in a crowded street at night", "there")
]
ENCODERS = {
    "SigLIP, images": (SIGLIP, "AutoModel", lambda m, x: m.get_image_features(x).pooler_output),
    "SigLIP, text": (SIGLIP, "AutoModel", lambda m, x: m.get_text_features(x).pooler_output),
    "SmolVLM-500M": (
        CAPTION_MODEL,
        "AutoModelForImageTextToText",
        lambda m, x: torch.stack(list(m.get_image_features(x).pooler_output)),
    ),
    "BLIP": (CHECKER, "AutoModelForVisualQuestionAnswering", lambda m, x: m.vision_model(x)[0]),
}


def flops_of(work):
    """The counter does not know oneDNN's products, nor a fused attention."""
    plain = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH), plain:
        work()
    return counter.get_total_flops()


@torch.no_grad()
def product_rates():
    """FLOPs a second of torch's default, of oneDNN's float32, and of int8 with its rounding."""
    layer, rows = torch.nn.Linear(768, 3072), torch.randn(1024, 768)
    return [
        2 * 1024 * 768 * 3072 / min(timed(lambda own=own: own(rows))[1].wall for _ in range(5))
        for own in (layer, PackedLinear(layer), Int8Linear(layer))
    ]


def batches_for(name, source, files):
    processor = load_processor(source)
    if name.endswith("text"):
        return [processor.tokenizer(CAPTIONS, padding="max_length", return_tensors="pt").input_ids]
    pixels = [processed(processor.image_processor, load_image(f))["pixel_values"] for f in files]
    return [torch.cat(pixels)] if source.name == SIGLIP else pixels[: len(pixels) // 2]


@torch.no_grad()
def row_of(name, files, peak):
    model_name, kind, encode = ENCODERS[name]
    source, outputs, seconds = ModelRef.find(model_name), [], []
    batches = batches_for(name, source, files)
    for precision in None, "float32", INT8, *["bfloat16"] * torch.cpu._is_avx512_bf16_supported():
        model = source.load_model(kind, precision if precision == "bfloat16" else "float32")
        if precision:
            pack(model, precision)
        else:
            limit = flops_of(partial(encode, model, batches[0][:1])) / peak
        if source.name == CHECKER and precision:
            fuse_attention(model)
        batches = [one.to(model.dtype) if one.is_floating_point() else one for one in batches]
        encode(model, batches[0][:1])  # reads the weights
        output, took = timed(lambda m=model, b=batches: torch.cat([encode(m, one) for one in b]))
        outputs.append(output.float())
        seconds.append(took.wall / len(output))
    cosines = [torch.cosine_similarity(outputs[0], one, dim=-1).mean() for one in outputs[2:]]
    return [name, *(f"{one:.3f}" for one in (limit, *seconds)), *(f"{c:.4f}" for c in cosines)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=8)
    options = parser.parse_args()
    files = list(find_images([options.photos]).values())[: options.images]
    rates = product_rates()
    print("GFLOP/s by default, oneDNN and int8:", *(round(rate / 1e9) for rate in rates))
    print("| Seconds each | Limit | transformers | float32 | int8 | bfloat16, if any | Cosines |")
    for name in ENCODERS:
        print("|", " | ".join(row_of(name, files, max(rates[:2]))), "|", flush=True)


if __name__ == "__main__":
    main()
