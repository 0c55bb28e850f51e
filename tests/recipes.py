"""Settings that make any preset train in a moment."""

from tellapart.core.config.recipe import flattened

SMALL = {
    "fit_to_data": False,
    "features.encoder": "builtin",
    "features.grid": 2,
    "evaluation.judge": "listener",
    "text.min_count": 1,
    "listener": {"word_width": 8, "width": 16, "epochs": 2},
    "model": {
        "width": 16,
        "layers": 1,
        "encoder_layers": 1,
        "heads": 2,
        "feed_forward": 16,
        "attention_width": 8,
    },
}


def quick(epochs=1, images_per_step=16, stages=("xe", "rl")):
    stage = {"epochs": epochs, "images_per_step": images_per_step, "learning_rate": 0.01}
    return SMALL | {f"stages.{name}": stage for name in stages}


def as_flags(settings):
    return [f"--set={key}={value}" for key, value in flattened(settings).items()]
