from tellapart.text.codec import SubwordCodec, WordCodec
from tellapart.text.vocabulary import END, FIRST_WORD, Vocabulary
from tests import tiny_models


def test_each_subword_knows_its_word():
    codec = SubwordCodec(tiny_models.tokenizer(), " ")
    tokens = codec.encode("A zebra , on\nthe table .", 99)
    assert codec.decode(tokens) == "A zebra, on the table."
    words, spelled = codec.words(tokens), [""] * 6
    for token, place in zip(tokens, codec.places(tokens), strict=True):
        spelled[place] += codec.decode([token])
    assert words == ["a", "zebra", "on", "the", "table"]
    assert spelled == ["A", "zebra", "on", "the", "table", ",."]
    assert len(tokens) > len(words) + 3  # some word was split


def test_a_caption_cannot_smuggle_in_a_special_token():
    codec = SubwordCodec(tiny_models.tokenizer(), "")
    tokens = codec.encode("a <image> <eos>", 99)
    assert min(tokens[:-1]) >= FIRST_WORD + len(tiny_models.SPECIAL)
    assert codec.decode(tokens) == "a <image> <eos>"


def test_whole_words_are_their_own_places():
    codec = WordCodec(Vocabulary(["a", "dog"]))
    assert codec.places([*codec.encode("A dog.", 9), END]) == [0, 1, 2, 2]
