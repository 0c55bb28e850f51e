"""Each verb gives on the GPU what it gives on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tellapart
from tellapart.captioning import candidates
from tellapart.data import locate_images, read_dataset
from tellapart.models.features.images import Features, image_keys
from tellapart.models.features.store import FeatureStore
from tellapart.models.judges import open_judge
from tellapart.training.checkpoint import Checkpoint
from tests.gpu.cases.trainings import BRIEF, CS, TRAININGS, tuning

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

EXACT = {"precision": "float32", "model.dropout": 0.0}  # each device draws its own dropout


@pytest.fixture(scope="module")
def model(data, gpu, tmp_path_factory):
    """Trained on the GPU as users do, with dropout and in bfloat16."""
    settings = BRIEF | CS | {"precision": "bfloat16"}
    out = tmp_path_factory.mktemp("model")
    return tellapart.train(data, out, preset="tda-cs-gd", settings=settings, device=gpu)


@pytest.fixture(autouse=True)
def short_replies(monkeypatch):
    """A model with random weights never ends a sentence."""
    monkeypatch.setattr(candidates, "_tokens_for", lambda words: 6)


def losses_of(folder):
    stages = map(Checkpoint.load, folder.glob("work/*.safetensors"))
    return {row["stage"]: row["loss"] for stage in stages for row in stage.curve}


def weights_of(folder):
    files = map(load_file, sorted(folder.glob("*.safetensors")))
    return torch.cat([file[name].flatten() for file in files for name in sorted(file)])


def assert_trained_alike(expected, found):
    assert losses_of(found).keys() == {"xe", "rl"}
    assert losses_of(found) == pytest.approx(losses_of(expected), abs=1e-3)
    # Adam makes a whole step of a gradient that is only rounding, so a few weights differ.
    assert (weights_of(found) - weights_of(expected)).abs().quantile(0.97) < 1e-4


@pytest.mark.parametrize("preset", TRAININGS)
def test_train(preset, data, on_both, tmp_path):
    options = {"preset": preset, "settings": BRIEF | EXACT | TRAININGS[preset]}
    assert_trained_alike(
        *on_both(lambda device: tellapart.train(data, tmp_path / device, device=device, **options))
    )


def test_fine_tune_and_caption_with_the_adapter(data, photos, tiny, on_both, tmp_path):
    options = {"preset": "smolvlm", "settings": tuning(tiny("idefics3")) | EXACT}
    expected, found = on_both(
        lambda device: tellapart.train(data, tmp_path / device, device=device, **options)
    )
    assert_trained_alike(expected, found)
    options = {"listener": tiny("siglip"), "max_words": 4, "distinct": 0}
    options["checker"] = tiny("blip_vqa")
    expected, found = on_both(lambda on: tellapart.caption(photos, found, device=on, **options))
    assert found == expected


def test_training_in_bfloat16_comes_near_float32(model, data, tmp_path):
    tellapart.train(data, tmp_path, preset="tda-cs-gd", settings=BRIEF | CS | EXACT, device="cpu")
    assert losses_of(model)["xe"] == pytest.approx(losses_of(tmp_path)["xe"], rel=0.1)
    assert weights_of(model).isfinite().all()


@pytest.mark.parametrize("family", ["siglip", "naflex", "llava", "detr"])
def test_features(family, photos, tiny, on_both, tmp_path):
    pictures = sorted(photos.iterdir())[:2]
    table = tmp_path / "captions.csv"
    table.write_text("image,caption\n" + "".join(f"{path.name},a mug\n" for path in pictures))
    models = {"encoder": tiny(family), "grid": 2}
    if family == "detr":
        models = {"encoder": "builtin", "detector": tiny(family)}

    def extract(device):
        options = {"images": photos, "device": device, "precision": "float32"}
        store = FeatureStore(tellapart.extract_features(table, **options, **models))
        images = [store[key] for key in image_keys(dict(enumerate(pictures))).values()]
        return np.concatenate([[*one.pooled, *one.regions.flat] for one in images])

    expected, found = on_both(extract)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ["listener", "captioner"])
def test_score_with_a_judge(kind, data, model, tiny, on_both):
    judge = tiny("siglip") if kind == "listener" else str(model)
    images = read_dataset(data).split("test")
    captions = {image: own[0] for image, own in images.references.items()}

    def judged(device):
        scores = tellapart.score(data, captions, split="test", judge=judge, k=2, device=device)
        return scores.systems[0].scores, open_judge(judge, with_paths, device).scores(["a red mug"])

    with_paths = locate_images(images, None)
    (expected, expected_fits), (found, fits) = on_both(judged)
    assert found == pytest.approx(expected)
    np.testing.assert_allclose(fits, expected_fits, atol=2e-3)


@pytest.mark.parametrize(("members", "distinct"), [(1, 0), (2, 0.5)])
def test_caption_with_trained_models(members, distinct, photos, model, on_both):
    expected, found = on_both(
        lambda device: tellapart.caption(
            photos, [model] * members, distinct=distinct, device=device
        )
    )
    assert found == expected


@pytest.mark.parametrize("family", ["idefics3", "blip"])
def test_caption_with_a_pretrained_model(family, photos, tiny, gpu, on_both, monkeypatch):
    monkeypatch.setattr(candidates, "SAMPLES", 0 if gpu == "cuda" else 2)  # CUDA draws its own
    options = {"listener": tiny("siglip"), "max_words": 4, "precision": "float32"}
    options["checker"] = tiny("blip_vqa")
    expected, found = on_both(
        lambda device: tellapart.caption(photos, tiny(family), device=device, **options)
    )
    assert found == expected


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_caption_in_half_precision(precision, photos, tiny, gpu):
    options = {"listener": tiny("siglip"), "max_words": 3, "distinct": 0, "precision": precision}
    options["checker"] = tiny("blip_vqa")
    captions = tellapart.caption(photos, tiny("idefics3"), device=gpu, **options)
    assert sorted(captions) == sorted(path.name for path in photos.iterdir())


def test_a_tensor_left_on_the_cpu_is_caught(photos, model, gpu, monkeypatch):
    read = Features._read

    def forgetful(features, keys):
        batch = read(features, keys)
        return replace(batch, region_mask=batch.region_mask.cpu())

    monkeypatch.setattr(Features, "_read", forgetful)
    assert len(tellapart.caption(photos, model, device="cpu")) == 3
    with pytest.raises(RuntimeError, match="same device"):
        tellapart.caption(photos, model, device=gpu)
