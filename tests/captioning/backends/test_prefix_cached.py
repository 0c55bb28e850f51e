"""The model's own `generate`, on one request at a time, is the oracle."""

import pytest
import torch

from tellapart.captioning.backends import prefix_cached
from tellapart.captioning.backends.chat import Question, Request
from tellapart.captioning.backends.generating import GeneratingModel
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.vision import CachedTower
from tellapart.core.config import PROMPT
from tellapart.data.images import load_image
from tellapart.models.features.images import image_keys
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import PREFIX_CACHED_FAMILIES, VisionLanguageModel

CPU = torch.device("cpu")


@pytest.fixture(scope="module", params=PREFIX_CACHED_FAMILIES)
def models(request, tiny, scenes):
    source = ModelRef.find(tiny(request.param))
    pretrained = VisionLanguageModel(source, CPU, packed=True)
    paths = dict(zip("abc", sorted(scenes.glob("*.png")), strict=False))
    keys = image_keys(paths)
    ours = PrefixCachedModel(pretrained, CachedTower(pretrained, paths, keys), keys)
    return ours, GeneratingModel(VisionLanguageModel(source, CPU), paths, keys)


def one_at_a_time(work, asked):
    return joined(batch for one in asked for batch in work([one]))


def joined(batches):
    """Of a reply, only the whole text."""
    pairs = (pair for batch in batches for pair in batch.items())
    return {asked: reply[0] if isinstance(reply, list) else reply for asked, reply in pairs}


def test_a_batch_of_images_prompts_and_openings_is_written_as_each_alone(models, monkeypatch):
    monkeypatch.setattr(prefix_cached, "MOST_PADDING", 100)
    requests = [
        Request(image, prompt, limit, opening=opening, one_sentence=False)
        for image, limit in zip("abc", (9, 11, 7), strict=True)
        for prompt, opening in [(PROMPT, ""), (PROMPT, "A red mug"), ("a mug", ""), ("a vase", "")]
    ]
    (ours,), theirs = models[0].write(requests), one_at_a_time(models[1].write, requests)
    ours = joined([ours])
    assert len(set(ours.values())) > 6
    for request in requests:  # an opening counts towards our limit, and not towards theirs
        assert theirs[request].strip().startswith(ours[request].rstrip("\ufffd"))
        assert ours[request].startswith(request.opening)
        assert request.opening or theirs[request].strip() == ours[request]


def test_questions_in_one_pass_are_answered_as_each_alone(models, monkeypatch):
    monkeypatch.setattr(prefix_cached, "MOST_PADDING", 100)
    monkeypatch.setattr(prefix_cached, "QUESTIONS_PER_ROW", 3)
    texts = ["Is there a red mug?", "Is there a red vase?", "Is there a red", "Pears? <image><eos>"]
    questions = [Question(image, text) for image in "ab" for text in texts]
    questions.append(Question("c", "A mug?"))
    (ours,), theirs = models[0].answer(questions), one_at_a_time(models[1].answer, questions)
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert len({round(odds, 2) for odds in ours.values()}) > len(texts)


def test_a_cpu_pads_no_short_prompt_to_the_length_of_a_long_one(models):
    prompts = "a mug " * 20, "a mug", "a red mug"
    batches = models[0].write([Request("a", prompt, 1) for prompt in prompts])
    assert [[one.prompt for one in batch] for batch in batches] == [[*prompts[1:]], [prompts[0]]]


def test_a_sample_does_not_depend_on_the_rest_of_its_batch(models):
    requests = [Request(image, PROMPT, 9, draw) for image in "ab" for draw in range(3)]
    together = joined(models[0].write(requests))
    assert len(set(together.values())) == len(requests)
    assert joined(models[0].write(requests[4:5])) == {requests[4]: together[requests[4]]}


def test_a_caption_cannot_start_with_a_lead_in(models, monkeypatch):
    free = Request("a", PROMPT, 4, one_sentence=False)
    guarded, pretrained = free._replace(describes=True), models[0].pretrained
    inputs = pretrained.inputs(load_image(models[1].paths["a"]), PROMPT)
    likeliest = pretrained.model.generate(**inputs, max_new_tokens=1)[0, -1].item()
    for model in models:
        monkeypatch.setitem(vars(model.pretrained), "lead_ins", [[likeliest]])
    ours, theirs = (joined(model.write([free, guarded])) for model in models)
    assert ours[guarded] == theirs[guarded].strip() != ours[free] == theirs[free].strip()


def test_replies_that_stop_early_leave_the_others_as_they_were(models, monkeypatch):
    requests = [Request(image, PROMPT, 12, draw) for image in "abc" for draw in range(3)]
    monkeypatch.setattr(prefix_cached, "has_whole_sentence", lambda text: False)
    whole = joined(models[0].write(requests))
    monkeypatch.setattr(prefix_cached, "has_whole_sentence", lambda text: len(text) % 5 == 4)
    cut = joined(models[0].write(requests))
    assert all(whole[request].startswith(cut[request].rstrip("\ufffd")) for request in requests)
    assert len({len(whole[request]) - len(cut[request]) for request in requests}) > 2
