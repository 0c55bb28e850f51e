"""Sizes and schedules that suit a dataset, for recipes with ``fit_to_data = true``."""

import math
from collections.abc import Sequence
from typing import Any

from tellapart.core.config.schema import Config, StageConfig

SMALL, LARGE = 1_500, 20_000  # training images


def fitted_settings(config: Config, images: int, caption_lengths: Sequence[int]) -> dict[str, Any]:
    """The settings to lay over a preset, for a training split of this size."""
    captions = len(caption_lengths)
    width = 128 if images < SMALL else 256 if images < LARGE else 512
    first_stage = next(iter(config.active_stages))
    is_lstm = config.model.kind != "transformer"
    long_caption = sorted(caption_lengths)[int(0.95 * (captions - 1))]
    return {
        "text": {
            "min_count": _clamp(captions // 5_000, 1 if captions < 1_000 else 2, 6),
            "max_words": _clamp(long_caption + 1, 8, 64),
        },
        "listener": {
            "word_width": min(width, 300),
            "width": width,
            "epochs": _clamp(math.ceil(1_200 * 128 / captions), 5, 15),
            "learning_rate": 2e-3 if images < LARGE else 5e-4,
        },
        "model": {
            "width": width,
            # The papers' 0.5 needs their 30 epochs.
            "dropout": min(config.model.dropout, 0.2 if images < LARGE else 1),
            "layers": 2 if images < LARGE else 3,
            "encoder_layers": 0 if images < LARGE else 3,
            "heads": 4 if images < LARGE else 8,
            "feed_forward": 4 * width,
            "attention_width": width,
            "tied_words": config.model.tied_words or (is_lstm and images < LARGE),
        },
        "stages": {
            name: _fitted_stage(stage, images, name == first_stage, is_lstm)
            for name, stage in config.stages.items()
        },
    }


def _fitted_stage(stage: StageConfig, images: int, is_first: bool, is_lstm: bool) -> dict[str, Any]:
    images_per_step = _clamp(images // 20, 4, 24) if images < LARGE else 50
    is_cross_entropy = stage.alpha_l == 1 or (is_first and stage.alpha_l > 0)
    weight_decay = stage.weight_decay
    if images >= LARGE:
        epochs, learning_rate = (15, 5e-4) if is_cross_entropy else (10, 1e-5)
    else:
        # Few images make short epochs, so they get more of them.
        steps, fewest, most = (2_000, 8, 25) if is_cross_entropy else (750, 3, 8)
        epochs = _clamp(round(steps * images_per_step / images), fewest, most)
        learning_rate = (1.5e-3 if is_cross_entropy else 1e-4) * (3 if is_lstm else 1)
        if is_lstm and is_cross_entropy:
            weight_decay = max(weight_decay, 0.1)  # or it learns a small split by heart
    return {
        "epochs": epochs if stage.epochs else 0,
        "images_per_step": images_per_step,
        "learning_rate": learning_rate,
        "warmup": 0.1,
        "decay": "linear",
        "weight_decay": weight_decay,
    }


def _clamp(value: int, lowest: int, highest: int) -> int:
    return max(lowest, min(value, highest))
