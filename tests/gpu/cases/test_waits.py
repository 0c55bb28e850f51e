"""A wait in a loop leaves a GPU idle, while the CPU prepares the next small piece of work."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch

import tellapart
from tellapart.data.images import load_image
from tellapart.models.decoding.contrast import Contrast
from tellapart.models.decoding.ensemble import Ensemble
from tellapart.models.decoding.search import beam, sample
from tellapart.models.features.encoders import EncoderSpec, load_encoder
from tellapart.models.features.images import ImageBatch
from tellapart.training.trainer import Stage
from tests import toys
from tests.gpu.cases.trainings import BRIEF, TRAININGS, tuning

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

FEW, MANY = 3, 8
SEARCHES = {
    "sampling": lambda model, memory, words: sample(model, memory, np.full((4, 2, words), 0.5)),
    "beam": lambda model, memory, words: beam(model, memory, 3, words),
    "contrast": lambda model, memory, words: beam(Contrast(model, 2, 0.5), memory, 3, words),
    "ensemble": lambda model, memory, words: beam(Ensemble([model] * 2), [memory] * 2, 3, words),
}


class OneStepTaken(Exception):
    pass


@pytest.mark.parametrize("preset", [*TRAININGS, "smolvlm"])
def test_a_training_step_waits_no_more_for_more_words_and_images(
    preset, data, tiny, gpu, waits, tmp_path, monkeypatch
):
    settings = tuning(tiny("idefics3")) if preset == "smolvlm" else BRIEF | TRAININGS[preset]
    step = Stage._step

    def only_step(*arguments):
        with waits() as lines:
            step(*arguments)
        raise OneStepTaken(lines)

    def waits_of_a_step(size):
        # Cross-entropy and RL in one step.
        stages = {"xe.epochs": 0, "rl.alpha_l": 0.5, "rl.images_per_step": size}
        sized = settings | {f"stages.{name}": value for name, value in stages.items()}
        sized |= {"text.max_words": size, "similar.by": "random"}
        with pytest.raises(OneStepTaken) as stop:
            tellapart.train(data, tmp_path / str(size), preset=preset, settings=sized, device=gpu)
        return stop.value.args[0]

    monkeypatch.setattr(Stage, "_step", only_step)
    few, many = waits_of_a_step(FEW), waits_of_a_step(MANY)
    assert few
    assert many - few == Counter()


@pytest.mark.parametrize(
    ("kind", "search"),
    sorted({*product(toys.KINDS, ["beam"]), *product(["transformer", "updown"], SEARCHES)}),
)
@torch.no_grad()
def test_a_step_of_decoding_waits_at_most_once(kind, search, gpu, waits):
    model = toys.captioner(kind, vocabulary=50).to(gpu)
    memory = model.encode(ImageBatch(*(part.to(gpu) for part in vars(toys.images(4)).values())))

    def waits_for(words):
        with waits() as lines:
            assert SEARCHES[search](model, memory, words).tokens.shape[-1] == words
        return lines

    further = waits_for(MANY) - waits_for(FEW)
    assert further.total() <= MANY - FEW, further


def test_encoding_waits_no_more_for_more_images(photos, tiny, gpu, waits):
    encoder = load_encoder(EncoderSpec.find(tiny("siglip"), 2), torch.device(gpu))
    pixels = encoder.pixels(load_image(min(photos.iterdir())))
    with waits() as few:
        encoder.features([pixels] * FEW)
    with waits() as many:
        encoder.features([pixels] * MANY)
    assert many == few != Counter()
