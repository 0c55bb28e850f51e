import pickle
from types import SimpleNamespace

import pytest
from PIL import Image

from tellapart import DataError, ModelError
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.checks import CALIBRATED, Checker
from tellapart.captioning.claims import Wording
from tellapart.integrations.trl import ClaimReward
from tellapart.integrations.trl.checking import CheckingModel
from tellapart.models.pretrained.language import Prompt
from tests.captioning.scripted import World

SHOWS = "a brown dog dogs catching a red frisbee lawn tree fence sky thing object picture"
FAIR = "A brown dog catching a frisbee on a lawn."
RED, BLUE = (Image.new("RGB", (20, 20), colour) for colour in ("red", "blue"))


def rewards(*said):
    """Of a picture that holds the words of SHOWS, by a model that never errs."""

    def checker(pictures):
        world = World(**dict.fromkeys(pictures, (SHOWS,)))
        return Checker(Replies(world, None, {key: key for key in pictures}), CALIBRATED)

    reward = ClaimReward()
    reward._model = SimpleNamespace(checker=checker)
    return reward(said, image=[RED] * len(said))


def test_true_words_earn_and_denied_claims_cost():
    fair, richer, one_false, wholly_false = rewards(
        FAIR,
        "A brown dog catching a red frisbee on a lawn.",
        "A brown dog catching a frisbee on a beach.",
        "A cat on a sofa under a lamp.",
    )
    assert (fair, richer) == pytest.approx((5 / 13, 6 / 14))
    assert (one_false, wholly_false) == pytest.approx((4 / 13 - 1 / 9, -3 / 11))


@pytest.mark.parametrize(
    "trick",
    [
        "",
        "?!",
        "A dog.",
        "A brown dog.",
        "A thing with an object in a picture.",
        "There is a dog. There is a dog. There is a dog. There are dogs.",
        "dog, frisbee, lawn, tree, fence, sky",
        "brown dog red frisbee lawn tree fence sky",
        "A dog and a frisbee and a lawn and a tree and a fence and a sky.",
    ],
)
def test_a_trick_loses_even_to_a_caption_with_a_slip(trick):
    slip, tricked = rewards("A brown dog catching a frisbee on a beach.", trick)
    assert -1 <= tricked < slip


@pytest.mark.parametrize("more", [FAIR, "There are dogs.", "There is a cat.", "Xq zzv.", "#sky"])
def test_adding_a_repeat_a_falsehood_or_junk_costs(more):
    fair, longer = rewards(FAIR, f"{FAIR} {more}")
    assert longer < fair


def test_reasoning_makes_no_claim():
    assert len(set(rewards(FAIR, f"<think>There is a cat.</think><answer>{FAIR}</answer>"))) == 1


@pytest.mark.parametrize("family", ["idefics3", "llava"])
def test_a_picture_read_once_gives_the_odds_of_the_models_own_generate(family, tiny):
    model, pictures = CheckingModel(tiny(family), "cpu"), {"aa": RED, "bb": BLUE}
    asked = [(key, claim) for key in pictures for claim in Wording.of("A mug on a table.").claims]
    expected = {
        (key, claim): model.pretrained.yes_log_odds([Prompt(pictures[key], claim.question)])[0]
        for key, claim in asked
    }
    assert model.checker(pictures).odds(asked) == pytest.approx(expected, abs=1e-3)
    assert len({round(odds, 2) for odds in expected.values()}) == 4


def test_it_ignores_its_batch_and_pickles_without_its_model(tiny):
    reward, said = ClaimReward(tiny("idefics3")), ["A red mug on a table.", FAIR, ""]
    together = reward(said, image=[RED, BLUE, RED])
    again = pickle.loads(stored := pickle.dumps(reward))
    assert again(said[1:2], images=[[BLUE]]) == together[1:2]
    assert (again.__name__, len(stored) < 1000, together[2]) == ("claims", True, -1)
    with pytest.raises(DataError, match="must hold pictures"):
        reward(said[:1], image=[3])


@pytest.mark.parametrize("family", ["blip", "siglip"])
def test_a_model_that_cannot_answer_is_refused(family, tiny):
    with pytest.raises(ModelError, match=r"answers no questions|cannot write captions"):
        ClaimReward(tiny(family))([FAIR], image=[RED])
