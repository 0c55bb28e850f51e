import random

import pytest

from tellapart.captioning.claims import Wording
from tellapart.text import word_classes as english
from tellapart.text.phrases import as_sentence, colours_of, joined, kind_of, phrases, without
from tellapart.text.sentences import mended, reads_well, whole_sentences


@pytest.mark.parametrize(
    "parts",
    [
        "A man|in a red shirt|is riding a horse|on the side of a road",
        "A black and white cat|sleeps next to a large, round lamp on top",
        "A tall brick building|with a clock|, a flag|and two doors",
        "Two boys|run across a field|while a dog|watches them",
    ],
)
def test_a_sentence_is_a_chain_of_phrases(parts):
    chain = phrases(parts.replace("|,", ",").replace("|", " ") + ".")
    assert "|".join(joined(phrase.words) for phrase in chain) == parts


@pytest.mark.parametrize(
    ("sentence", "unwanted", "left"),
    [
        ("A man in a hat with a feather is reading a book.", {1}, "A man is reading a book."),
        ("A man in a hat is reading a book on a bench.", {1, 3}, "A man is reading a book."),
        ("A man and a dog are on a bench.", {1}, "A man."),
        ("A man in a hat and a coat is on a bench.", {2}, "A man in a hat is on a bench."),
        ('A mug on a desk with the brand name "Rex".', {2}, "A mug on a desk."),
        ("A lamp sits on a desk.", {1}, "A lamp."),
        ("A lamp is on a desk and a cat is eating a fish.", {3}, "A lamp is on a desk."),
        ("A desk with a pen, a lamp, and a cup.", {3}, "A desk with a pen and a lamp."),
        ("A lamp on a desk.", {0}, ""),
    ],
)
def test_what_is_left_of_a_sentence_is_whole(sentence, unwanted, left):
    assert as_sentence(without(phrases(sentence), unwanted)) == left


def test_a_thing_has_a_kind_and_colours():
    thing = phrases("A pair of light blue and white wool socks.")[0].thing
    assert (joined(kind_of(thing)), joined(colours_of(thing))) == (
        "wool socks",
        "light blue and white",
    )
    assert colours_of(["an", "orange"]) == ()


def test_any_run_of_words_keeps_its_words_and_can_be_put_as_questions():
    chance = random.Random(0)
    words = [*sorted(english.GRAMMAR), *["red", "dog", "dogs", "running", '"x"', "top", "a"] * 15]
    for _ in range(2000):
        text = chance.choices(words, k=chance.randint(1, 9))
        assert [word for phrase in phrases(" ".join(text)) for word in phrase.words] == text
        assert all(claim.text.strip() for claim in Wording.of(" ".join(text)).claims)


@pytest.mark.parametrize(
    "sentence",
    [
        "A footwear with a bow on the flat flat footwear.",
        "A black color bag.",
        "A brown and brown dog runs.",
        "A white and black and white dog runs.",
        "A desk with a cup of tea and a cup of tea.",
        "A desk with some objects.",
        "A dog in the first image.",
        "A dog with a.",
        "A mug with a picture of a bear named.",
    ],
)
def test_what_no_person_would_write(sentence):
    assert not reads_well(sentence)


def test_mending_leaves_good_english_alone():
    assert mended("A black color bag in a sunny, sunny room.") == "A black bag in a sunny room."
    assert mended("A kite with red and blue colors.") == "A kite in red and blue."
    assert mended("Blue and red kites with red and blue colors.") == "Blue and red kites."
    assert reads_well("A wall of a deep red color with a door.")
    assert reads_well("A dog in Bora Bora.")
    assert reads_well("A black and white dog and a black cat.")
    assert reads_well("A blue and blue-green kite.")


def test_a_long_reply_ends_where_its_prose_does():
    assert whole_sentences("The image shows a dog. It runs.\n\n**Left:** a cat.") == [
        "A dog.",
        "It runs.",
    ]
    assert whole_sentences("A dog. It is next to the") == ["A dog."]
