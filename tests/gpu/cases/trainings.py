"""Short training runs, by preset."""

from tellapart.core.config.recipe import flattened
from tests.recipes import quick

BRIEF = flattened(quick(images_per_step=24)) | {"text.max_words": 6, "similar.k": 2}
BRIEF |= {"listener.epochs": 1, "listener.captions_per_step": 64, "decoding.beam": 2}
BRIEF |= {"listener.reader": "bag"}
CS = {"csgd.r_cs": 1, "csgd.phrase_threshold": 0, "csgd.word_threshold": 0}
# Between them: every captioner, objective, baseline, listener and way to find look-alikes.
TRAININGS = {
    "transformer-scst-dcr": {"stages.rl.baseline": "others", "stages.rl.alpha_l": 0.5},
    "updown-scst-dcr": {"dcr.negative_form": "unlikelihood", "similar.by": "scan"},
    "att2in-scst-dcr": {"similar.by": "image"},
    "fc-scst": {"model.tied_words": True, "listener.loss": "softmax"},
    "st-cs-gd": CS | {"csgd.credit": "word", "listener.reader": "gru"},
}


def tuning(base):
    stage = {"images_per_step": 24, "captions_per_image": 2, "learning_rate": 0.01}
    return {"features.encoder": base, "text.max_words": 6, "stages": {"xe": stage, "rl": stage}}
