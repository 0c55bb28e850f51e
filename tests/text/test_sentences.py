import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellapart.text.sentences import (
    first_sentence,
    has_whole_sentence,
    shortened,
    speaks_of_the_picture,
)


@pytest.mark.parametrize(
    ("said", "caption"),
    [
        (" In this image we can see a dog. In the background there are trees.", "A dog."),
        ("In the center of the image, there is a red mug", "A red mug."),
        ("On the right side of the image, we see a man.", "A man."),
        ("Picture of a surfer in this picture.", "A surfer."),
        ("In the front yard stands a tree.", "In the front yard stands a tree."),
        ("This is a dog.", "A dog."),
        ("I saw a bowl of food.", "A bowl of food."),
        ("Here is a description:\n\nA dog runs. It", "A dog runs."),
        ("1. A red mug.\n2. A table.", "A red mug."),
        ("A No. 5 jersey on John F. Kennedy. He", "A No. 5 jersey on John F. Kennedy."),
        ("A mug with the letter B. It is red.", "A mug with the letter B."),
        ("A picture of a dog hangs on the wall.", "A picture of a dog hangs on the wall."),
        ("A man looks at the picture.", "A man looks at the picture."),
        ("A man in a hat and with a", "A man in a hat."),
        ("The image shows two cats, asleep.", "Two cats, asleep."),
        (
            "This is a photo of a St. Bernard in a U.S. park. It",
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
    assert shortened("A brown dog runs on the grass, with a ball in its mouth.", limit) == caption


@pytest.mark.parametrize(
    ("text", "is_about"),
    [
        ("A dog in the first image.", True),
        ("An edited picture.", True),
        ("A picture frame.", False),
    ],
)
def test_talk_of_the_picture_itself_is_recognised(text, is_about):
    assert speaks_of_the_picture(text) == is_about


@given(st.text(' .,!\n"aAé狗the', max_size=60), st.integers(1, 8))
def test_any_text_becomes_one_line_within_the_cap(text, limit):
    caption = shortened(first_sentence(text), limit)
    assert len(caption.split()) <= limit
    assert caption == " ".join(caption.split())
