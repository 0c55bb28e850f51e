"""The model's own `generate`, on one request at a time, is the oracle."""

import pytest
import torch

from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.captioning.speakers import stepwise
from tellapart.captioning.speakers.chat import Question, Request
from tellapart.captioning.speakers.generating import GeneratingModel
from tellapart.captioning.speakers.stepwise import StepwiseModel
from tellapart.config import PROMPT
from tellapart.features.encoders import EncoderSpec
from tellapart.features.images import image_keys
from tellapart.pretrained.hub import Pretrained
from tellapart.pretrained.language import STEPWISE_FAMILIES, VisionLanguageModel

CPU = torch.device("cpu")


@pytest.fixture(scope="module", params=STEPWISE_FAMILIES)
def models(request, tiny, scenes):
    source = Pretrained.find(tiny(request.param))
    pretrained = VisionLanguageModel(source, CPU)
    paths = dict(zip("abc", sorted(scenes.glob("*.png")), strict=False))
    keys = image_keys(paths)
    ours = StepwiseModel(
        lambda: PretrainedCaptioner(pretrained, PROMPT), EncoderSpec.of(source), paths, keys, CPU
    )
    return ours, GeneratingModel(pretrained, paths, keys)


def joined(batches):
    return {asked: reply for batch in batches for asked, reply in batch.items()}


def test_a_batch_of_images_prompts_and_openings_is_written_as_each_alone(models):
    requests = [
        Request(image, prompt, 9, opening=opening, one_sentence=False)
        for image in "abc"
        for prompt, opening in [(PROMPT, ""), (PROMPT, "A red mug"), ("a mug", ""), ("a vase", "")]
    ]
    ours, theirs = (joined(model.write(requests)) for model in models)
    assert len(set(ours.values())) > 6
    for request in requests:  # an opening counts towards our limit, and not towards theirs
        assert theirs[request].strip().startswith(ours[request].rstrip("\ufffd"))
        assert ours[request].startswith(request.opening)
        assert request.opening or theirs[request].strip() == ours[request]


def test_questions_in_one_pass_are_answered_as_each_alone(models):
    texts = ["Is there a red mug?", "Is there a red vase?", "Is there a red", "Pears? <image><eos>"]
    questions = [Question(image, text) for image in "ab" for text in texts]
    ours, theirs = (joined(model.answer(questions)) for model in models)
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert len({round(odds, 2) for odds in ours.values()}) > len(texts)


def test_a_sample_does_not_depend_on_the_rest_of_its_batch(models):
    requests = [Request(image, PROMPT, 9, draw) for image in "ab" for draw in range(3)]
    together = joined(models[0].write(requests))
    assert len(set(together.values())) == len(requests)
    assert joined(models[0].write(requests[4:5])) == {requests[4]: together[requests[4]]}


def test_replies_that_stop_early_leave_the_others_as_they_were(models, monkeypatch):
    requests = [Request(image, PROMPT, 12, draw) for image in "abc" for draw in range(3)]
    monkeypatch.setattr(stepwise, "has_whole_sentence", lambda text: False)
    whole = joined(models[0].write(requests))
    monkeypatch.setattr(stepwise, "has_whole_sentence", lambda text: len(text) % 5 == 4)
    cut = joined(models[0].write(requests))
    assert all(whole[request].startswith(cut[request].rstrip("\ufffd")) for request in requests)
    assert len({len(whole[request]) - len(cut[request]) for request in requests}) > 2
