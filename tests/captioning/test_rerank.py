"""A listener that hears colours, in a world where an image is its amount of each."""

from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional

from tellapart.captioning.judging import Judge
from tellapart.captioning.pipeline import Pipeline
from tellapart.core.config.schema import DecodingConfig
from tellapart.models.beams import BeamSpeaker
from tellapart.models.listeners.look_alikes import LookAlikes

WORDS = ["mug", "red", "blue", "green", "dog"]


class Listener:
    clear_margin = 0.01

    def embed_captions(self, captions):
        counts = [[text.split().count(word) for word in WORDS] for text in captions]
        return functional.normalize(torch.tensor(counts).float())


class Speaker(BeamSpeaker):
    def __init__(self, *offered):
        vars(self).update(offered=list(offered), asked=[])

    def candidates(self, look_alikes, varied):
        self.asked += look_alikes
        return dict.fromkeys(look_alikes, self.offered if varied else self.offered[:1])


def distinctive_captions(
    speaker, listener, images, distinct, given=None, rivals="look_alikes", **more
):
    decoding = DecodingConfig(rivals=rivals, **more)
    vars(speaker).update(models=[SimpleNamespace(config=SimpleNamespace(decoding=decoding))])
    return Pipeline(speaker, Judge(listener, images, None), distinct).captions(given or {}, len)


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


@pytest.mark.parametrize("rivals", ["look_alikes", "all"])
def test_one_image_alone_gets_its_best_caption(rivals):
    alone = folder(a=[0, 0, 0, 0, 1])
    captions = distinctive_captions(Speaker(*OFFERED), Listener(), alone, 1, rivals=rivals)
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


def test_against_all_rivals_a_caption_must_not_fit_a_far_picture_better():
    near = {f"dog {n}": [0, 0, 0, 1 + n / 10, 4] for n in range(3)}
    images = folder(both=[2, 1, 0, 0, 2.5], **near, mug=[1, 0, 0, 0, 0])
    assert "mug" not in images.nearest["both"]
    chosen = {
        rivals: distinctive_captions(Speaker("mug", "red"), Listener(), images, 1, rivals=rivals)
        for rivals in ("look_alikes", "all")
    }
    assert chosen["look_alikes"].verdicts["both"].confused_with == "mug"
    assert (chosen["all"]["both"], chosen["all"].verdicts["both"].tells_apart) == ("red", True)


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_against_all_rivals_is_that_of_exhaustive_search(seed):
    vectors = torch.rand(12, len(WORDS), generator=torch.Generator().manual_seed(seed))
    pictures = {str(n): row for n, row in enumerate(vectors.tolist())}
    images = folder(**pictures, copy=pictures["0"])
    offered = [" ".join(words) for size in (1, 2, 3) for words in combinations(WORDS, size)]
    captions = distinctive_captions(Speaker(*offered), Listener(), images, 0.5, rivals="all")
    scores = Listener().embed_captions(offered) @ functional.normalize(vectors).T
    for n in range(len(vectors)):
        own = {text: row[n] for text, row in zip(offered, scores.tolist(), strict=True)}
        rival = (max(row[:n] + row[n + 1 :]) for row in scores.tolist())
        lead = {text: own[text] - best for text, best in zip(offered, rival, strict=True)}
        best = max(offered, key=lambda text: own[text] + 0.5 * lead[text])
        is_clear = lead[best] >= Listener.clear_margin
        assert captions[str(n)] == (best if is_clear else max(offered, key=own.get))


def test_an_audit_names_the_image_that_a_caption_fits_as_well():
    checked = Judge(Listener(), MUGS, None).verdicts({"red": "a red mug", "blue": "a dog"}, ())
    assert {i: v.confused_with for i, v in checked.items()} == {"red": None, "blue": "dog"}


def test_one_sentence_cannot_tell_two_images_apart():
    checked = Judge(Listener(), MUGS, None).verdicts(
        {"red": "a red mug", "blue": "A red mug ."}, ()
    )
    assert checked["red"].margin > 0
    assert checked["red"].confused_with == "blue"


@pytest.mark.parametrize(("rank_cost", "chosen"), [(0.08, "a red mug"), (0.09, "a mug")])
def test_a_later_candidate_must_gain_more_than_its_rank_costs(rank_cost, chosen):
    # "a red mug" has a merit of 6 / sqrt(34) = 1.03 against 0.97, and is second: ln 2 = 0.69.
    captions = distinctive_captions(Speaker(*OFFERED), Listener(), MUGS, 1, rank_cost=rank_cost)
    assert captions["red"] == chosen
