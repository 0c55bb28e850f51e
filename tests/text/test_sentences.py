import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellapart.text.sentences import (
    first_sentence,
    has_lead_in,
    has_whole_sentence,
    shortened,
    stutters,
)


def within(limit):
    return lambda text: len(text.split()) <= limit


@pytest.mark.parametrize(
    ("said", "caption"),
    [
        (" A dog. In the background there are trees.", "A dog."),
        ("there is a red mug", "There is a red mug."),
        ("In the front yard stands a tree.", "In the front yard stands a tree."),
        ("Here is a description:\n\nA dog runs. It", "A dog runs."),
        ("1. A red mug.\n2. A table.", "A red mug."),
        ("A No. 5 jersey on John F. Kennedy. He", "A No. 5 jersey on John F. Kennedy."),
        ("A mug with the letter B. It is red.", "A mug with the letter B."),
        ("A picture of a dog hangs on the wall.", "A picture of a dog hangs on the wall."),
        ("A man looks at the picture.", "A man looks at the picture."),
        (
            "A St. Bernard in a U.S. park. It",
            "A St. Bernard in a U.S. park.",
        ),
        ('"A 3.5 inch disk."', "A 3.5 inch disk."),
        ('A sign that says "stop." Behind it', 'A sign that says "stop."'),
        ('"Stop" is written on a sign.', '"Stop" is written on a sign.'),
        ("A mug\n\nDetails: it is red.", "A mug."),
        ("The picture frame is gold.", "The picture frame is gold."),
        ("In the picture frame sits a cat.", "In the picture frame sits a cat."),
        ("一只狗。它在跑。", "一只狗。"),
        (" ... ", ""),
    ],
)
def test_first_sentence(said, caption):
    assert first_sentence(said) == caption


@pytest.mark.parametrize(
    ("text", "is_whole"),
    [
        ("A 3.", False),
        ("Sure:\n", False),
        ("1. A", False),
        ("A St. Bernard", False),
        ("A dog. The", True),
    ],
)
def test_a_sentence_is_whole_once_more_follows(text, is_whole):
    assert has_whole_sentence(text) == is_whole


@pytest.mark.parametrize(
    ("limit", "caption"),
    [
        (13, "A brown dog runs on the grass, with a ball in its mouth."),
        (12, "A brown dog runs on the grass, with a ball."),
        (9, "A brown dog runs on the grass."),
        (6, "A brown dog runs."),
        (3, "A brown dog."),
    ],
)
def test_a_long_sentence_is_cut_at_a_clause(limit, caption):
    assert (
        shortened("A brown dog runs on the grass, with a ball in its mouth.", within(limit))
        == caption
    )


@pytest.mark.parametrize(
    ("text", "is_about"),
    [
        ("A dog in the first image.", True),
        ("An edited picture.", True),
        ("The image shows a dog.", True),
        ("There is a dog.", True),
        ("A man hangs a picture.", False),
    ],
)
def test_talk_of_the_picture_itself_is_recognised(text, is_about):
    assert has_lead_in(text) == is_about


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a dog is playing with a dog", True),
        ("a white dog running with a white dog", True),
        ("a bowl of fruit and a cup of fruit", False),
        ("two two dogs", True),
        ("a black and black dog", True),
        ("a brown dog and a white dog", False),
        ("a man in a red shirt and a woman in a red hat", False),
    ],
)
def test_stutters(text, expected):
    assert stutters(text) == expected


def test_a_name_with_full_stops_in_it_stays_whole():
    name = "iKids Polo Assn. Boys T-shirt"
    assert first_sentence(f"{name} in red. It is new.", name) == f"{name} in red."


@given(st.text(' .,!\n"aAé狗the', max_size=60), st.integers(1, 8))
def test_any_text_becomes_one_line_within_the_cap(text, limit):
    caption = shortened(first_sentence(text), within(limit))
    assert len(caption.split()) <= limit
    assert caption == " ".join(caption.split())
