"""A listener that hears colours, in a world where an image is its amount of each."""

import pytest
import torch
from torch.nn import functional

from tellapart.captioning.choosing import audit, distinctive_captions
from tellapart.captioning.look_alikes import LookAlikes

WORDS = ["mug", "red", "blue", "green", "dog"]


class Listener:
    clear_margin = 0.01

    def embed_captions(self, captions):
        counts = [[text.split().count(word) for word in WORDS] for text in captions]
        return functional.normalize(torch.tensor(counts).float())


class Speaker:
    def __init__(self, *offered):
        self.offered, self.asked = list(offered), []

    def candidates(self, look_alikes, varied):
        self.asked += look_alikes
        return dict.fromkeys(look_alikes, self.offered if varied else self.offered[:1])


def folder(**images):
    return LookAlikes(list(images), functional.normalize(torch.tensor([*images.values()]).float()))


MUGS = folder(red=[4, 1, 0, 0, 0], blue=[4, 0, 1, 0, 0], dog=[1, 0, 0, 0, 4])
OFFERED = ["a mug", "a red mug", "a blue mug", "a dog"]


def test_each_image_gets_the_caption_that_names_its_difference():
    captions = distinctive_captions(Speaker(*OFFERED), Listener(), MUGS, 1)
    assert captions == {"red": "a red mug", "blue": "a blue mug", "dog": "a dog"}
    assert str(captions.verdicts["red"]) == "told apart from blue"
    assert captions.verdicts["red"].margin == pytest.approx(1 / 34**0.5)
    assert sorted(captions.candidates["red"]) == sorted(OFFERED)


def test_a_strength_of_zero_is_the_plain_caption_and_is_judged_as_such():
    captions = distinctive_captions(Speaker(*OFFERED), Listener(), MUGS, 0)
    assert set(captions.values()) == {"a mug"}
    assert not any(verdict.tells_apart for verdict in captions.verdicts.values())


def test_where_nothing_tells_two_apart_no_difference_is_invented():
    twins = folder(a=[40, 0, 0, 0.3, 1], b=[40, 0, 0, 0, 0])
    captions = distinctive_captions(Speaker("a mug", "a green mug"), Listener(), twins, 100)
    assert captions == {"a": "a mug", "b": "a mug"}
    assert str(captions.verdicts["a"]) == "not told apart from b"


def test_copies_are_captioned_once_and_are_nobodys_only_rival():
    images = folder(red=[4, 1, 0, 0, 0], blue=[4, 0, 1, 0, 0], again=[4, 1, 0, 0, 0])
    speaker = Speaker(*OFFERED)
    captions = distinctive_captions(speaker, Listener(), images, 1)
    assert captions == {"red": "a red mug", "blue": "a blue mug", "again": "a red mug"}
    assert speaker.asked == ["red", "blue"]
    assert [str(captions.verdicts[i]) for i in ("red", "again")] == [
        "the same picture as again",
        "the same picture as red",
    ]


def test_a_given_caption_is_judged_and_not_written_again():
    speaker = Speaker(*OFFERED)
    captions = distinctive_captions(speaker, Listener(), MUGS, 1, {"red": "my blue mug"})
    assert (captions["red"], speaker.asked) == ("my blue mug", ["blue", "dog"])
    assert captions.verdicts["red"].confused_with == "blue"


def test_one_image_alone_gets_its_best_caption():
    captions = distinctive_captions(Speaker(*OFFERED), Listener(), folder(a=[0, 0, 0, 0, 1]), 1)
    assert (captions["a"], str(captions.verdicts["a"])) == ("a dog", "no look-alike")


def test_a_verdict_looks_past_the_nearest_three():
    near = {f"dog {n}": [1, 0, 0, n / 10, 4] for n in range(4)}
    captions = distinctive_captions(
        Speaker("a mug"),
        Listener(),
        folder(**near, mug=[1, 0, 0, 0, 0]),
        1,
        {"dog 1": "dog", "dog 2": "green", "dog 3": "red", "mug": "blue"},
    )
    assert str(captions.verdicts["dog 0"]) == "not told apart from mug (nearest: dog 1)"


def test_an_audit_names_the_image_that_a_caption_fits_as_well():
    checked = audit(Listener(), MUGS, {"red": "a red mug", "blue": "a dog"})
    assert {i: v.confused_with for i, v in checked.verdicts.items()} == {"red": None, "blue": "dog"}


def test_one_sentence_cannot_tell_two_images_apart():
    checked = audit(Listener(), MUGS, {"red": "a red mug", "blue": "A red mug ."})
    assert checked.verdicts["red"].margin > 0
    assert checked.verdicts["red"].confused_with == "blue"
