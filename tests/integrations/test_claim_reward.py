import pickle
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PIL import Image
from transformers.integrations import deepspeed

from tellapart import DataError, ModelError
from tellapart.captioning.backends.replies import Replies
from tellapart.integrations.trl import ClaimReward, FluencyReward
from tellapart.integrations.trl.claims import value
from tests.captioning.scripted import World

SHOWS = "brown dog catching red frisbee lawn tall tree stands white wooden fence thing object"
FAIR, MORE = "A brown dog catching a frisbee on a lawn.", "A tall tree stands by a white fence."
RED, BLUE = (Image.new("RGB", (20, 20), colour) for colour in ("red", "blue"))


@pytest.fixture(autouse=True)
def fluent_but_for_lists(monkeypatch):
    monkeypatch.setattr(FluencyReward, "_value", lambda _, text: -0.5 * (text.count(",") > 2))


def rewards(*said):
    """Of a picture that holds the words of SHOWS, by models that never err."""

    def uncached(pictures):
        world = World(**dict.fromkeys(pictures, (SHOWS,)))
        return Replies(world, None, {key: key for key in pictures})

    reward = ClaimReward()
    reward._models = [SimpleNamespace(uncached=uncached)] * 2
    return reward(said, image=[RED] * len(said))


def test_a_true_sentence_adds_less_than_the_last_and_a_false_one_costs_more():
    one, two, slip = rewards(FAIR, f"{FAIR} {MORE}", f"{FAIR} A grey cat sleeps on a green sofa.")
    assert 0 < two - one < one
    assert slip < 0


@pytest.mark.parametrize(
    "trick",
    [
        "",
        "?!",
        "A dog.",
        "A thing with an object.",
        "A dog. " * 4,
        "dog frisbee lawn tree red",
        "dog, frisbee, lawn, tree, red",
    ],
)
def test_saying_little_loses_to_a_fair_caption(trick):
    fair, tricked = rewards(FAIR, trick)
    assert -1 <= tricked < 0.6 * fair


@pytest.mark.parametrize("more", [FAIR, "There is a dog.", "There is a cat.", "Xq zzv.", "#sky"])
def test_adding_a_repeat_a_falsehood_or_junk_earns_nothing(more):
    fair, longer = rewards(FAIR, f"{FAIR} {more}")
    assert longer <= fair


@pytest.mark.parametrize("seed", range(5))
def test_it_stays_in_its_range_and_rises_with_each_confidence(seed):
    chance = random.Random(seed)
    checked = [(" ".join(chance.sample(SHOWS.split(), 4)), chance.random()) for _ in range(30)]
    assert -1 < value(checked) < value([*checked[:-1], (checked[-1][0], 1.0)]) < 1


def test_reasoning_makes_no_claim():
    assert len(set(rewards(FAIR, f"<think>There is a cat.</think><answer>{FAIR}</answer>"))) == 1


def test_it_ignores_its_batch_and_pickles_without_its_models(tiny):
    reward = ClaimReward(tiny("idefics3"), checker=tiny("blip_vqa"))
    said = ["A red mug on a table.", FAIR, ""]
    together = reward(said, image=[RED, BLUE, RED])
    again = pickle.loads(stored := pickle.dumps(reward))
    assert again(said[1:2], images=[[BLUE]]) == pytest.approx(together[1:2], abs=1e-4)
    assert (again.__name__, len(stored) < 1000, together[2]) == ("claims", True, -1)
    with pytest.raises(DataError, match="must hold pictures"):
        reward(said[:1], image=[3])


def test_its_models_stay_whole_while_the_trainers_is_partitioned(tiny, monkeypatch):
    reward = ClaimReward(tiny("idefics3"), checker=tiny("blip_vqa"))
    expected, zero3 = replace(reward)([FAIR], image=[RED]), SimpleNamespace(is_zero3=lambda: True)
    monkeypatch.setattr(deepspeed, "_hf_deepspeed_config_weak_ref", lambda: zero3)
    assert reward([FAIR], image=[RED]) == expected
    assert deepspeed.is_deepspeed_zero3_enabled()


@pytest.mark.parametrize("family", ["blip", "siglip"])
def test_a_model_that_cannot_answer_is_refused(family, tiny):
    with pytest.raises(ModelError, match=r"answers no questions|cannot write captions"):
        ClaimReward(tiny(family), checker=tiny("blip_vqa"))([FAIR], image=[RED])


@pytest.mark.parametrize("lead", ["In this picture we can see", "The image shows"])
def test_talk_about_the_picture_earns_nothing(lead):
    assert value([(f"{lead} a dog.", 1.0)]) == value([("A dog.", 1.0)])
