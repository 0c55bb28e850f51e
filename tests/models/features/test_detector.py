import json
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

import tellapart
from tellapart import ConfigError, ModelError
from tellapart.data.images import load_image
from tellapart.models.features.detector import Detector, find_detector
from tellapart.models.features.encoders import EncoderSpec, load_encoder
from tellapart.models.features.images import encode_images
from tellapart.training.scenes import write_scenes
from tests.recipes import quick

CPU = torch.device("cpu")
PLAIN = EncoderSpec.find("builtin", 1)


def transformers_boxes(folder, picture):
    processor = hf.AutoImageProcessor.from_pretrained(folder, backend="pil")
    output = hf.DetrForObjectDetection.from_pretrained(folder)(
        **processor(picture, return_tensors="pt")
    )
    [found] = processor.post_process_object_detection(output, 0.2, [picture.size[::-1]])
    boxes = found["boxes"][found["scores"].argsort(descending=True)].detach().numpy()
    return dict.fromkeys(map(tuple, boxes.clip(0, picture.size * 2).round().astype(int).tolist()))


def test_the_regions_are_the_whole_image_and_its_objects_cut_out(tiny, scenes, tmp_path):
    paths = {path.name: tmp_path / path.name for path in sorted(scenes.glob("*.png"))[:5]}
    for name, path in paths.items():
        load_image(scenes / name).resize((150, 100)).save(path)
    batch = encode_images(paths, PLAIN.with_detector(tiny("detr")), CPU).of(paths)
    encoder = load_encoder(PLAIN, CPU)
    for row, picture in enumerate(map(load_image, paths.values())):
        crops = [picture, *map(picture.crop, transformers_boxes(tiny("detr"), picture))][:36]
        expected = [one.pooled for one in encoder.features(list(map(encoder.pixels, crops)))]
        assert np.array_equal(batch.regions[row, batch.region_mask[row]], expected)
    assert batch.region_mask.sum(1).min() < batch.region_mask.sum(1).max() == 36
    assert batch.pooled.equal(encode_images(paths, PLAIN, CPU).of(paths).pooled)


def test_a_model_trained_on_them_captions_new_photos(tiny, tmp_path):
    scenes = write_scenes(tmp_path / "scenes", 36)
    detector = shutil.copytree(tiny("detr"), tmp_path / "detector")
    settings = quick(stages=["xe"]) | {"features.detector": str(detector)}
    del settings["features.grid"]
    model = tellapart.train(scenes, tmp_path / "model", preset="updown", settings=settings)
    assert json.loads((model / "model.json").read_text())["encoder"]["detector"] == str(detector)
    (photos := tmp_path / "photos").mkdir()
    for name, size in {"wide.jpg": (900, 1), "dot.jpg": (1, 1), "usual.jpg": (80, 60)}.items():
        load_image(scenes / "scene-0001.png").resize(size).save(photos / name)
    assert len(tellapart.caption(photos, model)) == 3

    Image.new("RGB", (50, 50), "red").save(photos / "later.jpg")
    (detector / "note.txt").write_text("no longer the files that it was trained on")
    with pytest.raises(ModelError, match="have changed"):
        tellapart.caption(photos, model)


def test_what_cannot_give_regions_is_named(tiny, scenes, tmp_path):
    with pytest.raises(ModelError, match="detects no objects"):
        tellapart.extract_features(scenes, encoder="builtin", detector=tiny("siglip"))
    with pytest.raises(ConfigError, match="takes no detector"):
        tellapart.extract_features(scenes, encoder=tiny("idefics3"), detector=tiny("detr"))
    with pytest.raises(ConfigError, match="both give regions"):
        tellapart.train(scenes, tmp_path, settings={"features": {"detector": "a", "file": "b"}})


def test_the_published_detr_finds_objects_where_the_photo_is(hub_model, shared_data):
    canvas = Image.new("RGB", (900, 300), "white")
    photo = load_image(min((shared_data / "photobook" / "images").iterdir()))
    canvas.paste(photo.resize((400, 300)), (500, 0))
    whole, *objects = Detector(find_detector(hub_model("facebook/detr-resnet-50")), CPU).boxes(
        canvas
    )
    assert whole == (0, 0, 900, 300)
    assert len(objects) >= 3
    assert all(left > 480 for left, *_ in objects[:3])
