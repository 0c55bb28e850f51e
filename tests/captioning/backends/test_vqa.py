"""BLIP's own `generate`, on one question at a time, is the oracle."""

import pytest
import torch
import transformers as hf

from tellapart.captioning.backends.chat import Question
from tellapart.captioning.backends.local import LocalModel
from tellapart.captioning.options import CaptionOptions
from tellapart.data.images import load_image
from tellapart.models.features.images import image_keys
from tellapart.models.pretrained.hub import ModelRef


@pytest.mark.usefixtures("empty_cache")
def test_questions_that_share_a_picture_are_answered_as_each_alone(tiny, scenes):
    folder, paths = tiny("blip_vqa"), dict(zip("ab", sorted(scenes.glob("*.png")), strict=False))
    model = LocalModel(ModelRef.find(folder), CaptionOptions(), torch.device("cpu"))
    asked = [Question(i, text) for i in paths for text in ("a mug?", "a red vase on a table?")]
    theirs = hf.BlipForQuestionAnswering.from_pretrained(folder)
    processor, expected = hf.AutoProcessor.from_pretrained(folder), {}
    yes, no = processor.tokenizer.convert_tokens_to_ids(["yes", "no"])
    for one in asked:
        inputs = processor(load_image(paths[one.image]), one.text, return_tensors="pt")
        options = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
        logits = theirs.generate(**inputs, **options).logits[0][0]
        expected[one] = float(logits[yes] - logits[no])
    assert model.replies(paths, image_keys(paths)).answer(asked) == pytest.approx(
        expected, abs=5e-3
    )
    assert len({round(odds, 1) for odds in expected.values()}) > 2
