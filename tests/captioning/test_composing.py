import random

import pytest

from tellapart.captioning.backends.chat import Question, Request
from tellapart.captioning.claims import content_words
from tellapart.captioning.prompted import audit_claims
from tests.captioning.scripted import Listener, World

pytestmark = pytest.mark.usefixtures("empty_cache")


def mugs():
    return World(
        bow=("white mug table red bow", "A white mug on a table.", "A white mug with a red bow."),
        lid=("white mug table lid", "A white mug on a table.", "A white mug with a lid."),
    )


def test_a_caption_names_the_true_difference_and_the_verdict_gives_it():
    captions = mugs().captions()
    assert captions == {"bow": "A white mug with a red bow.", "lid": "A white mug with a lid."}
    assert str(captions.verdicts["bow"]) == "told apart from lid by: red bow"
    assert "A white mug on a table." in captions.candidates["bow"]


def test_a_strength_of_zero_is_the_plain_caption_and_asks_nothing():
    world = mugs()
    assert set(world.captions(distinct=0).values()) == {"A white mug on a table."}
    assert [type(asked) for asked in world.asked] == [Request, Request]


def test_an_invention_is_no_difference_however_hard_one_is_sought():
    world = World(
        a=("mug table", "A mug on a table.", "A mug with a dragon."),
        b=("mug table", "A mug on a table."),
    )
    captions = world.captions(distinct=100)
    assert captions == {"a": "A mug on a table.", "b": "A mug on a table."}
    assert str(captions.verdicts["a"]) == "not told apart from b"


@pytest.mark.parametrize(
    ("draft", "true"),
    [
        ("A dog on a lawn with a ball.", "A dog on a lawn."),
        ("A dog in a hat is running on a lawn.", "A dog is running on a lawn."),
        ("A green dog is running on a lawn.", "A dog is running on a lawn."),
        ('A dog on a lawn with a sign that says "Rex".', "A dog on a lawn with a sign."),
        ("A brown color dog dog on a lawn.", "A brown dog on a lawn."),
    ],
)
def test_the_plain_caption_loses_what_is_not_so(draft, true):
    assert World(a=("brown dog running lawn sign", draft)).captions() == {"a": true}


def test_a_claim_that_is_doubted_is_neither_made_nor_a_reason():
    world = mugs()
    world.odds[Question("bow", "Is there a red bow?")] = 1.0
    world.odds[Question("bow", "Is there a lid?")] = 2.0
    captions = world.captions()
    assert "bow" not in captions["bow"]
    assert [verdict.tells_apart for verdict in captions.verdicts.values()] == [False, False]


def test_the_same_answer_is_enough_for_a_drafts_claim_and_not_for_a_borrowed_one():
    world = World(a=("mug", "A mug."), b=("mug", "A mug with a lid."), c=("mug", "A mug."))
    world.odds |= {Question(image, "Is there a lid?"): 2.5 for image in "ab"}
    captions = world.captions()
    assert (captions["a"], captions["b"]) == ("A mug.", "A mug with a lid.")


def test_a_false_whole_of_true_parts_gives_way():
    world = mugs()
    world.odds[Question("bow", "A white mug with a red bow. Is that true?")] = -6.0
    assert world.captions()["bow"] == "A white mug on a table."


def test_a_detail_said_only_of_a_look_alike_is_used_where_it_holds():
    world = World(
        a=("mug lid", "A mug."), b=("mug lid spoon", "A mug with a lid."), c=("mug", "A mug.")
    )
    captions = world.captions()
    assert (captions["a"], captions["c"]) == ("A mug with a lid.", "A mug.")


def test_images_that_would_share_a_caption_get_more_drafts():
    world = World(a=("mug table", "A mug."), b=("mug table steam", "A mug."))
    world.samples = {"a": "A mug under a dragon.", "b": "A mug under steam."}
    assert world.captions() == {"a": "A mug.", "b": "A mug under steam."}


def test_where_no_draft_is_true_the_verdict_says_so():
    captions = World(a=("cat", "A dog.")).captions()
    assert (captions["a"], str(captions.verdicts["a"])) == (
        "A dog.",
        "no look-alike; not borne out: dog",
    )


def test_a_given_caption_is_kept_and_nothing_is_written_for_it():
    world = mugs()
    assert world.captions(given={"lid": "Mine."})["lid"] == "Mine."
    assert {asked.image for asked in world.asked if isinstance(asked, Request)} == {"bow"}


def test_what_the_user_knows_is_in_the_prompt_and_is_not_doubted():
    world = World(a=("tower", "A tower in Pisa {0}."))
    assert world.captions() == {"a": "A tower."}
    assert world.captions(known={"a": "place: Pisa {0}"}) == {"a": "A tower in Pisa {0}."}
    assert any("place: Pisa {0}" in asked[1] for asked in world.asked)


def test_a_sentence_that_uses_what_the_user_knows_is_preferred():
    world = World(
        a=("tower flag", "A tower in Pisa.", "A tower with a flag."), b=("tower", "A tower.")
    )
    assert world.captions(known={"a": "Pisa", "b": "Pisa"})["a"] == "A tower in Pisa."
    assert world.captions()["a"] == "A tower with a flag."


def test_nothing_is_asked_twice_and_a_new_photo_costs_only_its_neighbourhood():
    images = {
        f"{thing}{n}": (f"{thing} mark{n}", f"A {thing} with a mark{n}.")
        for thing in ("mug", "dog", "car")
        for n in range(4)
    }
    World(**images).captions()
    again, larger = World(**images), World(**images, new=("mug lid", "A mug with a lid."))
    again.captions(), larger.captions()
    assert again.asked == []
    assert {asked.image[:3] for asked in larger.asked} == {"new", "mug"}


@pytest.mark.parametrize("style", ["sentence", "alt-text", "product", "tags", "detailed"])
def test_whatever_is_drafted_captions_are_true_and_reasons_are_differences(style):
    chance, images = random.Random(0), {}
    things, colours = ["lid", "bow", "spoon", "handle", "label"], ["red", "blue", "green"]
    for image in "abcdefgh":
        drafts = [
            "A {} mug with a {} and a {}.".format(chance.choice(colours), *chance.sample(things, 2))
            for _ in range(2)
        ]
        images[image] = (
            " ".join(["mug", chance.choice(colours), *chance.sample(things, 3)]),
            *drafts,
        )
    world = World(**images)
    captions = world.captions(style)
    assert any(verdict.reason for verdict in captions.verdicts.values())
    for image, text in captions.items():
        assert content_words(text) <= content_words(world.shows[image])
        if (verdict := captions.verdicts[image]).reason:
            assert verdict.reason in text.lower()
            assert content_words(verdict.reason) - content_words(world.shows[verdict.look_alike])


def test_products_share_their_wording_and_add_a_detail_only_where_needed():
    shoe = "shoes sneakers background "
    world = World(
        red=(shoe + "red laces", "A pair of red sneakers with laces."),
        blue=(shoe + "blue", "Blue shoes on a background."),
        bow=(shoe + "blue bow", "A pair of blue shoes with a bow."),
    )
    expected = {"red": "Red shoes.", "blue": "Blue shoes.", "bow": "Blue shoes with a bow."}
    assert world.captions("product") == expected
    assert world.captions("product", known={"red": "Zig 2"})["red"] == "Zig 2. Red shoes."
    assert world.captions("product", distinct=0)["red"] == "Red sneakers."


def test_tags_are_the_true_things_each_once():
    assert mugs().captions("tags")["bow"] == "white mug, red bow, table"
    assert mugs().captions("tags", max_words=4)["bow"] == "white mug, red bow"
    assert mugs().captions("tags", distinct=0)["bow"] == "white mug, table"


def test_a_detailed_caption_adds_the_true_sentences_that_say_something_new():
    long = "The dog is on a lawn. A cat is on a wall. A tree stands by a fence with a kite. A bird"
    world = World(a=("dog lawn tree fence bird", "A dog on a lawn.", long))
    assert world.captions("detailed") == {"a": "A dog on a lawn. A tree stands by a fence."}
    assert world.captions("detailed", distinct=0)["a"] == long.removesuffix(" A bird")


def test_an_audit_names_the_claims_that_are_not_borne_out():
    world, texts = mugs(), {"bow": "A white mug. It has a lid and two spoons", "lid": "A lid."}
    verdicts = audit_claims(world.checker(), Listener(), world.look_alikes, texts).verdicts
    assert [v.unsupported for v in verdicts.values()] == [("lid", "two spoons"), ()]
