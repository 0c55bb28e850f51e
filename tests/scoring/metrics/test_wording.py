import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellapart.api.score import score
from tellapart.scoring.metrics.wording import dangles, repeats
from tests.text.ngrams.plain import quick


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat on a bed with a cat", True),
        ("a red red bus", True),
        ("a cat on a bed on a porch", False),
        ("a white cat with white paws", False),
        ("", False),
    ],
)
def test_repeats(text, expected):
    assert repeats(text.split()) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a man with a", True),
        ("a plate of", True),
        ("a cat sitting on", True),
        ("a man with a hat on", False),
        ("a dog looks up", False),
        ("", False),
    ],
)
def test_dangles(text, expected):
    assert dangles(text.split()) is expected


def test_counts_and_rates_of_a_small_system():
    references = [["a red mug"], ["a dog", "a brown animal"], ["a cat"], ["a big bus"]]
    candidates = ["A red mug.", "a red  mug", "cat cat", "a big bus with a"]
    result = score(references, candidates)
    assert (result["unique"], result["vocabulary"], result["length"]) == (3, 7, 13 / 4)
    assert isinstance(result["unique"], int)
    assert (result["repetition"], result["dangling"]) == (25, 25)
    assert result["unsupported"] == 100 * 2 / 8


texts = st.lists(st.sampled_from(["a", "the", "cat", "dog", "bus"]), min_size=1).map(" ".join)


@quick
@given(st.lists(st.tuples(texts, st.lists(texts, min_size=1)), min_size=1, max_size=4))
def test_unsupported_counts_each_content_word_that_its_own_references_lack(corpus):
    captions, references = map(list, zip(*corpus, strict=True))
    lacking = [
        word not in " ".join(own).split()
        for caption, own in corpus
        for word in caption.split()
        if word not in ("a", "the")
    ]
    result = score(references, captions, metrics="unsupported")
    assert result["unsupported"] == pytest.approx(100 * sum(lacking) / max(len(lacking), 1))
