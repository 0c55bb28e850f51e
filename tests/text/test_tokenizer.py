import json
import random
import re
from collections import Counter
from itertools import chain

import pytest

from benchmarks.coco_text import coco_captions
from benchmarks.quality import tokenizer_agreement, tokenizer_table
from tellapart.scoring.metrics.java.tokenizer import tokenized_by_the_jar
from tellapart.text.tokenizer import RULES, TABLE, is_unspaced, split, tokenize, tokenize_unspaced

KNOWN = {
    "A man's well-lit kitchen, with a stove/oven.": "a man 's well-lit kitchen with a stove/oven",
    'A sign reads "Don\'t Walk" (in red)!': "a sign reads do n't walk -lrb- in red -rrb-",
    "A sink,toilet and T.V. on Main St.": "a sink toilet and t.v. on main st.",
    "At 11:30 it's $1,000.50; cheap?": "at 11:30 it 's $ 1,000.50 cheap",
    "The dog’s “café”—it isn’t open…": "the dog 's café it is n't open",
    "Black & white cannot wait": "black & white can not wait",
}


def test_known_values():
    assert {caption: " ".join(tokenize(caption)) for caption in KNOWN} == KNOWN


def test_the_jar_gives_the_known_values(java):
    assert list(map(" ".join, tokenized_by_the_jar([*KNOWN]))) == [*KNOWN.values()]


@pytest.fixture(scope="module")
def coco():
    return list(chain.from_iterable(coco_captions().values()))


@pytest.mark.slow
def test_each_rule_changes_one_caption_in_2000_of_coco(coco):
    pieces = set(chain.from_iterable(map(str.split, coco)))
    for rule in RULES:
        others = [other for other in RULES if other is not rule]
        changed = {piece for piece in pieces if split(piece, RULES, {}) != split(piece, others, {})}
        assert sum(not changed.isdisjoint(text.split()) for text in coco) >= len(coco) / 2000


@pytest.mark.slow
def test_the_table_is_what_its_script_makes(java, coco):
    made = tokenizer_table.table_of(tokenizer_table.answers_of_the_jar(coco))
    assert json.loads(TABLE.read_bytes())["pieces"] == made


@pytest.mark.slow
def test_agrees_with_the_jar_on_text_that_the_table_never_saw(java, shared_data):
    one_in = {"flickr8k": 2000, "model_output": 2000, "ucm": 2000, "llava": 20}
    corpora = {name: tokenizer_agreement.CORPORA[name](shared_data) for name in one_in}
    answers = iter(tokenized_by_the_jar(list(chain.from_iterable(corpora.values()))))
    for name, captions in corpora.items():
        differing = sum(tokenize(caption) != next(answers) for caption in captions)
        assert differing <= len(captions) / one_in[name], name


@pytest.mark.parametrize("space", ["\n", "\r\n", "\t", "\v", "\x85", "\xa0", "\u2028", "\u200b"])
def test_any_white_space_is_a_space(space):
    assert tokenize(f"a{space}red mug.{space}") == ["a", "red", "mug"]


@pytest.mark.parametrize("word", ["ខ្មែរ", "မြန်မာ", "ಕನ್ನಡ", "हिन्दी", "𠮷野家", "собака"])
def test_words_of_any_script_stay_whole(word):
    assert tokenize(f"«{word}».") == [word]


@pytest.mark.parametrize("split_text", [tokenize, tokenize_unspaced])
def test_no_letter_or_digit_is_lost_or_added(split_text):
    parts = [*" ".join(KNOWN).split(), *" \n\0\x1f\ud800\u200b.,'-/@<>狗ネส\u0301"]
    chance = random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices(parts, k=chance.randrange(9)))
        words = split_text(text)
        assert " ".join(words).lower().split() == words
        kept = re.sub("-[lr]rb-", "", "".join(words))
        assert Counter(filter(str.isalnum, kept)) == Counter(filter(str.isalnum, text.lower()))


@pytest.mark.parametrize("unit", ["a", "7", ".", "'s", "a.", "a,", "a-", "1/", "<a"])
def test_long_runs_lose_nothing(unit):
    text = unit * 20_000
    assert [*filter(str.isalnum, "".join(tokenize(text)))] == [*filter(str.isalnum, text)]


def test_only_the_scripts_without_spaces_are_split_by_character():
    assert tokenize_unspaced("一只Labrador，在2个T恤上。") == [*"一只", "labrador", *"在2个t恤上"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("一只狗在草地上奔跑", True),
        ("一只 狗 在 草地 上 奔跑", False),
        ("テーブルの上にコンピューターがある", True),
        ("テーブル の 上 に コンピューター が ある", False),
        ("สุนัขสีน้ำตาลวิ่งบนหญ้า ในสวนสาธารณะ", True),
        ("สุนัข สีน้ำตาล วิ่ง บน หญ้า", False),
        ("개가 잔디밭을 달린다", False),
        ("a café", False),
    ],
)
def test_is_unspaced(text, expected):
    assert is_unspaced([text]) == expected
