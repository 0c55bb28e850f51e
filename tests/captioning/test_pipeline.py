"""The pipeline, with a checker that knows what each picture holds."""

import random

import pytest

from tellapart.captioning.backends.chat import Question
from tellapart.captioning.styles import STYLES
from tellapart.text.sentences import content_words
from tests.captioning.scripted import World

PLAIN, BOW, LID = "A white mug on a table.", "A white mug with a bow.", "A white mug with a lid."
FALSE, RIBBON = "A white mug with a bow and a dog.", "A long ribbon is on the table."

pytestmark = pytest.mark.usefixtures("empty_cache")


def mugs(**more):
    world = World(
        bow=("white mug table bow long red ribbon", FALSE, PLAIN, BOW),
        lid=("white mug table lid", PLAIN, LID),
        **more,
    )
    world.long = {
        "bow": f"{BOW} A big dog barks. Ribbon. Ribbon, long, red. {RIBBON} A rib",
        "lid": "A white mug with a lid.",
    }
    return world


def test_the_caption_is_the_true_sentence_that_tells_its_image_apart():
    captions = mugs().captions()
    assert captions == {"bow": BOW, "lid": LID}
    assert captions.candidates["bow"] == [BOW, PLAIN, FALSE]
    verdict = captions.verdicts["bow"]
    assert str(verdict) == f"told apart from lid by: bow; confidence {verdict.confidence:.2f}"
    assert 0.9 < verdict.confidence <= 1


def test_a_strength_of_zero_is_the_plain_caption_and_asks_no_question():
    captions = (world := mugs()).captions(distinct=0)
    assert captions.candidates == {"bow": [FALSE], "lid": [PLAIN]}
    assert (captions.verdicts["bow"].confidence, len(world.asked)) == (None, 2)


def test_a_caption_that_may_be_false_says_so_with_the_words_at_fault():
    world = World(bow=("white mug bow", FALSE), lid=("white mug lid", LID))
    verdict = world.captions().verdicts["bow"]
    assert (verdict.is_doubtful, verdict.unsupported) == (True, ("dog",))
    assert not verdict.tells_apart


def test_a_sentence_that_holds_of_a_look_alike_does_not_tell_them_apart():
    world = World(a=("white mug bow", BOW), b=("white mug bow lid spoon saucer", LID))
    verdicts = world.captions().verdicts
    assert verdicts["a"].margin > 0.01  # the listener alone would have been content
    assert (verdicts["a"].confused_with, verdicts["a"].reason) == ("b", None)


@pytest.mark.parametrize(
    "poor",
    [
        "A mug.",
        "This photo is taken outdoors.",
        "In this image we can see a white mug with a bow.",
        "A white mug with a bow and a bow.",
        "A white mug with a bow and",
    ],
)
def test_an_empty_or_clumsy_sentence_loses_even_to_a_less_sure_one(poor):
    world = World(a=("white mug bow photo taken outdoors image see", poor, BOW))
    world.odds["a white mug with a bow"] = 2.0
    assert world.captions()["a"] == BOW


def test_a_limit_chooses_a_sentence_that_fits_and_cuts_only_if_none_does():
    long = "A white mug with a bow on a table."
    world = World(a=("white mug bow table", long, BOW), b=("white mug bow table lid", long))
    assert world.captions(words=6) == {"a": BOW, "b": BOW}
    assert world.captions(words=6, distinct=0) == {"a": BOW, "b": BOW}
    assert set(world.captions(characters=20).values()) == {"A white mug."}


def test_look_alikes_do_not_share_a_caption_if_another_is_as_sure():
    shows = "white mug table bow"
    captions = World(a=(shows, BOW, PLAIN), b=(shows, BOW, PLAIN)).captions()
    assert set(captions.values()) == {BOW, PLAIN}


@pytest.mark.parametrize("distinct", [0, 0.5])
@pytest.mark.parametrize("style", STYLES)
def test_the_context_is_in_the_caption_in_every_style(style, distinct):
    world = mugs()
    world.long["bow"] = "mug, bow" if style == "tags" else BOW
    captions = world.captions(style, distinct, known={"bow": "Acme No. 5"})
    assert captions["bow"].startswith("Acme No. 5")
    assert "Acme" not in captions.get("lid", "")
    assert not any("acme" in one.text.lower() for one in world.asked if isinstance(one, Question))


def test_a_sentence_that_holds_the_context_is_not_given_it_twice():
    world = World(a=("something white mug bow", BOW, "Anna with a white mug."))
    assert world.captions(known={"a": "Anna"})["a"] == "Anna with a white mug."


def test_a_product_goes_on_from_its_title():
    (world := mugs()).captions("product", known={"bow": "Acme mug"})
    openings = {one.opening for one in world.asked if one.image == "bow" and hasattr(one, "draw")}
    assert all(opening.startswith("Acme mug ") for opening in openings)


def test_a_product_gets_its_own_colour_and_not_the_backgrounds():
    said = "Running shoes on a white background.", "Black running shoes with long laces."
    world = World(a=("black running shoes long laces white background", *said))
    assert world.captions("product").candidates["a"] == [said[1]]


def test_a_title_is_not_asked_of_the_picture_or_blamed():
    title = "Acme Assn. Super Deluxe Coffee Mug"
    world = World(
        a=("something white bow", f"{title} in white."), b=("something", f"{title} in red.")
    )
    verdicts = world.captions("product", known=dict.fromkeys("ab", title)).verdicts
    assert (verdicts["a"].is_doubtful, verdicts["b"].unsupported) == (False, ("red",))


def test_detailed_adds_the_true_sentences_that_say_something_new():
    assert mugs().captions("detailed")["bow"] == f"{BOW} {RIBBON}"


def test_detailed_adds_no_doubtful_sentence_even_to_a_doubtful_one():
    world = World(a=("white mug", FALSE))
    world.long = {"a": "A big cat sleeps."}
    assert world.captions("detailed")["a"] == FALSE


def test_tags_are_checked_one_by_one():
    world = mugs()
    world.long = {"bow": "White mug, dog, bow, mug, and table.", "lid": "1. Cat\n2. Sofa"}
    captions = world.captions("tags")
    assert captions["bow"] == "white mug, bow, table"
    assert captions.verdicts["lid"].is_doubtful
    assert set(captions["lid"].split(", ")) <= {"cat", "sofa"}


def test_an_image_with_no_sentence_gets_no_caption():
    assert list(mugs(blank=("white mug", "", " ... ")).captions()) == ["bow", "lid"]


def test_a_kept_caption_is_not_written_again_and_is_what_others_are_told_from():
    captions = (world := mugs()).captions(given={"lid": "My white mug."})
    assert captions == {"bow": BOW, "lid": "My white mug."}
    assert all(isinstance(one, Question) for one in world.asked if one.image == "lid")


@pytest.mark.parametrize("seed", range(5))
def test_every_caption_is_a_whole_candidate_and_true_if_one_is_whatever_the_lots(seed):
    chance, things = random.Random(seed), ["lid", "bow", "spoon", "label", "dog", "saucer"]
    images = {
        f"i{n}": (
            " ".join(["white mug", *chance.sample(things, 3)]),
            *(f"A white mug with a {thing}." for thing in chance.sample(things, 3)),
        )
        for n in range(11)
    }
    lots = []
    small, large = World(4, **images).captions(on_lot=lots.append), World(64, **images).captions()
    assert (small.candidates, small.verdicts) == (large.candidates, large.verdicts)
    assert [len(lot) for lot in lots if lot] == [4, 4, 3]
    assert {image: text for lot in lots for image, text in lot.items()} == small
    for image, (shows, *said) in images.items():
        true = [text for text in said if content_words(text) <= content_words(shows)]
        assert small[image] in (true or said)
        assert small.verdicts[image].is_doubtful == (not true)
