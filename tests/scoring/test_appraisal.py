import random

import pytest

from tellapart.scoring.appraisal import appraise
from tellapart.scoring.comparison import read_comparison
from tellapart.scoring.scorer import ScoreOptions

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

REFERENCES = {"1": ["a red dog", "two dogs on grass"], "2": ["a blue dog"], "3": ["a cat on grass"]}


def appraised(captions, references=REFERENCES, **options):
    options = ScoreOptions(**options)
    given = read_comparison(references, {"own": captions}, options)
    return appraise(given, given.score(options))


def merit(caption, **options):
    return appraised({"1": caption, "2": "a dog", "3": "a cat"}, **options).merits["own"]["1"]


def test_merit_is_the_f1_of_true_words_and_of_telling_ones():
    # "red" and "two" are worth 1; "grass" 5/8, as one look-alike of two has it; "dog" twice that.
    precision, recall = 2 / 3, (1 + 10 / 8) / (2 + 15 / 8)
    assert merit("The red dog's ball.") == pytest.approx(200 / (1 / precision + 1 / recall))
    assert merit("two red dogs on the grass") == pytest.approx(100)
    assert merit("two red dogs on top of the grass") == pytest.approx(100)
    assert merit("zorp") == merit("") == 0


def test_an_invented_object_costs_its_share():
    objects = {"1": ["dog"], "2": ["dog"], "3": ["cat"]}
    caption = "a red dog and a zebra"
    assert merit(caption, objects=objects) == pytest.approx(merit(caption) / 2)


def test_a_true_word_never_lowers_merit_and_a_false_one_never_raises_it():
    chance, words = random.Random(0), ["red", "dog", "two", "grass", "blue", "cat", "zebra"]
    for _ in range(20):
        *caption, more = chance.sample(words, chance.randint(2, 6))
        change = merit(" ".join([*caption, more])) - merit(" ".join(caption))
        assert change > 0 if more in words[:4] else change <= 0


@pytest.mark.parametrize(("words", "too_long"), [(8, []), (14, ["own"])])
def test_captions_are_too_long_where_cider_keeps_under_half(words, too_long):
    assert appraised(dict.fromkeys(REFERENCES, "dog " * words)).too_long == too_long


def test_chinese_has_the_merit_of_its_characters():
    references = {"1": ["一只黑色的狗在草地上"], "2": ["一只白色的猫在草地上"]}
    captions = {"1": "一只黑色的狗", "2": "一只黑色的狗"}
    spaced = {i: " ".join(text) for i, text in captions.items()}
    expected = appraised(spaced, {i: [" ".join(own[0])] for i, own in references.items()}).merits
    assert appraised(captions, references).merits == expected
    assert expected["own"]["1"] > 2 * expected["own"]["2"] > 0
