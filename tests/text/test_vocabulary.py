import pytest

from tellapart import tokenize
from tellapart.text.codec import detokenize
from tellapart.text.vocabulary import END, UNKNOWN, Vocabulary


def test_words_rank_by_frequency_then_spelling_and_rare_ones_are_unknown():
    vocabulary = Vocabulary.from_sentences([["c", "b", "a", "c"], ["c", "b", "a", "rare"]], 2)
    assert vocabulary.words == ["c", "a", "b"]
    assert vocabulary.encode(["b", "rare"], 5) == [4, UNKNOWN, END]
    assert vocabulary.encode(["b", "c"], 2) == [4, 2]
    assert vocabulary.decode([4, 2, END, 3]) == ["b", "c"]


@pytest.mark.parametrize("text", ["a dog's ball", "they're (not) here", "he doesn't sit", "a mug"])
def test_a_generated_caption_reads_as_people_write(text):
    assert detokenize(tokenize(text)) == text
