import base64
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from tellapart import DataError, ModelError, TellapartWarning
from tellapart.data import Example
from tellapart.models.features import images as features_module
from tellapart.models.features import store as filling
from tellapart.models.features.encoders import EncoderSpec, load_encoder
from tellapart.models.features.images import encode_images
from tellapart.models.features.imported import import_features

CPU = torch.device("cpu")
BUILTIN = EncoderSpec.find("builtin", 2)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def paths(scenes, tmp_path):
    files = sorted(scenes.glob("*.png"))[:5]
    return {file.name: shutil.copy(file, tmp_path / file.name) for file in files}


@pytest.fixture
def loaded(monkeypatch):
    """The names of the images that have been decoded."""
    names, load = [], features_module.model_input
    monkeypatch.setattr(features_module, "model_input", lambda p: names.append(p.name) or load(p))
    return names


def encoded(spec, pictures):
    encoder = load_encoder(spec, CPU)
    return encoder.features([encoder.pixels(picture) for picture in pictures])


def pooled_of(paths):
    return encode_images(paths, BUILTIN, CPU).batch(range(len(paths))).pooled


def test_only_new_content_is_encoded(paths, loaded, tmp_path):
    before = pooled_of(paths)
    loaded.clear()
    paths["copy.png"] = shutil.copy(paths["scene-0000.png"], tmp_path / "copy.png")
    Image.new("RGB", (9, 9), "red").save(paths["scene-0001.png"])
    after = pooled_of(paths)
    assert loaded == ["scene-0001.png"]
    assert [torch.equal(before[n % 5], after[n]) for n in range(6)] == [1, 0, 1, 1, 1, 1]


def test_a_truncated_shard_costs_only_its_own_images(paths, loaded, monkeypatch):
    monkeypatch.setattr(features_module, "IMAGES_PER_PASS", 1)
    monkeypatch.setattr(filling, "ITEMS_PER_SHARD", 1)
    before = pooled_of(paths)
    loaded.clear()
    shard = next(BUILTIN.store_folder.iterdir())
    shard.write_bytes(shard.read_bytes()[:-10])
    with pytest.warns(TellapartWarning, match="damaged"):
        assert torch.equal(pooled_of(paths), before)
    assert len(loaded) == 1


def test_the_command_prints_the_store(scenes, command):
    outcome = command("features", scenes, "--encoder", "builtin", "--grid", 2)
    assert (outcome.code, outcome.out) == (0, f"{BUILTIN.store_folder}\n")
    assert len(list(BUILTIN.store_folder.iterdir())) == 1


@pytest.mark.parametrize(
    ("name", "width"), [("microsoft/resnet-50", 2048), ("facebook/dinov2-small", 384)]
)
def test_a_hub_backbone_gives_a_grid_in_reading_order(name, width, hub_model):
    plain = Image.new("RGB", (256, 256), "grey")
    marked = plain.copy()
    marked.paste(Image.effect_mandelbrot((70, 70), (-2, -1.2, 1, 1.2), 40), (160, 25))
    sliver = Image.new("RGB", (40, 3), "grey")
    first, second, third = encoded(EncoderSpec.find(hub_model(name), 2), [plain, marked, sliver])
    assert (first.pooled.shape, first.regions.shape) == ((width,), (4, width))
    change = np.linalg.norm((first.regions - second.regions).astype(float), axis=1)
    assert change.argmax() == 1  # the top right
    assert third.pooled == pytest.approx(first.pooled, abs=0.02)


def test_a_local_encoder_that_has_changed_is_refused(tmp_path):
    from transformers import ViTConfig, ViTImageProcessorPil, ViTModel

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config, folder = ViTConfig(**sizes, intermediate_size=8), tmp_path / "encoder"
    ViTModel(config).save_pretrained(folder)
    ViTImageProcessorPil().save_pretrained(folder)
    spec, picture = EncoderSpec.find(str(folder), 3), Image.new("RGB", (30, 20))
    assert encoded(spec, [picture])[0].regions.shape == (9, 8)
    ViTModel(config).save_pretrained(folder)
    assert EncoderSpec.find(str(folder), 3).store_folder != spec.store_folder
    with pytest.raises(ModelError, match="have changed"):
        encoded(spec, [picture])


def test_a_model_that_cannot_be_had_is_a_clear_error(tmp_path):
    with pytest.raises(ModelError, match="Cannot load the model"):
        EncoderSpec.find(str(tmp_path / "no" / "such" / "folder"), 4)


REGIONS = {"7": np.arange(6, dtype="<f4").reshape(2, 3), "8": np.ones((3, 3), "<f4")}
EXAMPLES = [Example(image, ()) for image in ("8", "7")]


def tsv_line(image, regions):
    return f"{image}\t640\t480\t{len(regions)}\tAAAA\t{base64.b64encode(regions).decode()}\r\n"


@pytest.mark.parametrize("layout", ["tsv", "npz"])
def test_bottom_up_features_keep_their_own_number_of_regions(layout, tmp_path):
    (folder := tmp_path / "features").mkdir()
    for part, (image, regions) in enumerate(REGIONS.items()):
        if layout == "npz":
            np.savez_compressed(folder / image, feat=regions)
        else:
            (folder / f"train.tsv.{part}").write_text(tsv_line(image, regions), "utf-8-sig")
    with pytest.warns(TellapartWarning, match="no features for 9"):
        batch = import_features(folder, [*EXAMPLES, Example("9", ())], CPU).batch([0, 1])
    assert batch.region_mask.tolist() == [[True, True, True], [True, True, False]]
    assert batch.regions[1, :2].tolist() == REGIONS["7"].tolist()
    assert batch.pooled.tolist() == [[1, 1, 1], [1.5, 2.5, 3.5]]


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        (tsv_line("8", REGIONS["8"])[:-9], "image 8: expected"),
        ("8\t640", "image 8: expected"),
        (tsv_line("8", REGIONS["8"] * np.nan), "NaN"),
        (tsv_line("8", np.ones((2, 5), "<f4")), "differ in width"),
    ],
)
def test_faulty_bottom_up_features_are_named(second_line, message, tmp_path):
    (path := tmp_path / "features.tsv").write_text(tsv_line("7", REGIONS["7"]) + second_line)
    with pytest.raises(DataError, match=message):
        import_features(path, EXAMPLES, CPU)


def test_two_datasets_may_give_one_id_to_different_files(tmp_path):
    (path := tmp_path / "features.tsv").write_text(
        "".join(map(tsv_line, REGIONS, REGIONS.values()))
    )
    for name, regions in REGIONS.items():
        features = import_features(path, [Example("0", (), f"{name}.jpg")], CPU)
        assert features.batch([0]).regions[0].tolist() == regions.tolist()


def test_a_towers_features_are_kept_apart_by_the_precision_that_auto_takes(tiny, monkeypatch):
    spec = EncoderSpec.find(tiny("llava"), 4)
    folders = [encode_images({}, spec, CPU, own).store.folder for own in ("float32", "bfloat16")]
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    on_a_gpu = encode_images({}, spec, torch.device("cuda"), "auto").store.folder
    assert folders[0] == spec.store_folder != folders[1] == on_a_gpu
