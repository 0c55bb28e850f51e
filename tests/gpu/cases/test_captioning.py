import torch

from tellapart.captioning.backends import prefix_cached
from tellapart.captioning.backends.chat import Question, Request
from tellapart.captioning.backends.vision import LiveTower
from tellapart.models.features.images import image_keys
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import VisionLanguageModel


def speaker(model, scenes, device):
    paths = dict(zip("abcdef", sorted(scenes.glob("*.png")), strict=False))
    pretrained = VisionLanguageModel(ModelRef.find(model), torch.device(device), "float32")
    speaker = prefix_cached.PrefixCachedModel(
        pretrained, LiveTower(pretrained, paths), image_keys(paths)
    )
    list(speaker.answer([Question(image, "A mug?") for image in paths]))  # it loads, and sees all
    return speaker


def test_a_step_of_writing_waits_once_though_rows_end_at_each(tiny, scenes, gpu, waits):
    model, counts = speaker(tiny("llava"), scenes, gpu), []
    for longest in 2, 6:
        limits = zip("abcdef", range(1, longest + 1), strict=False)
        requests = [Request(i, "a mug " * n, n, draw=n % 2, one_sentence=False) for i, n in limits]
        with waits() as lines:
            (_,) = model.write(requests)
        counts.append(lines.total())
    assert counts[1] - counts[0] == 6 - 2


def test_more_images_to_answer_for_take_no_more_waits(tiny, scenes, gpu, waits):
    model, counts = speaker(tiny("llava"), scenes, gpu), []
    for images in "ab", "abcdef":
        with waits() as lines:
            list(model.answer([Question(i, "A mug? " * n) for n, i in enumerate(images, 1)]))
        counts.append(lines.total())
    assert counts[0] == counts[1] > 0
