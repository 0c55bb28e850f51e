import json
import random

import pytest

from tellapart.text import tokenizer
from tellapart.text.tokenizer import looks_unsegmented, tokenize, tokenize_all

# The jar gives each of these, as `test_the_jar_gives_the_known_values` checks.
KNOWN = {
    "A man, a dog; and a Frisbee!": "a man a dog and a frisbee",
    "The dog's bowl isn't the cats' bowl.": "the dog 's bowl is n't the cats bowl",
    "They’re sure it’s “Bob’s” and can’t go": "they 're sure it 's bob 's and ca n't go",
    "You CANNOT park, but I'd wanna": "you can not park but i 'd wan na",
    "At five o'clock O’Neil's s'mores melt": "at five o'clock o’neil 's s'mores melt",
    "Rock'n'roll of the '50s at Dunkin' Donuts": "rock 'n' roll of the '50s at dunkin' donuts",
    "Yes ma'am, y'all get 'em a B'day cake": "yes ma'am y' all get 'em a b'day cake",
    "A sign says 'stop' at it''s edge": "a sign says stop at it s edge",
    "A bus (red) [sic] {left}": "a bus -lrb- red -rrb- -lsb- sic -rsb- -lcb- left -rcb-",
    "a bus -lrb- red -rrb- does n't stop": "a bus -lrb- red -rrb- does n't stop",
    "Main St. meets 5th ave. near Mt. Hood.": "main st. meets 5th ave. near mt. hood",
    "A Car Wash. A car wash.": "a car wash. a car wash",
    "A U.S. flag, a T.V., a non-U.S. car, etc.": "a u.s. flag a t.v. a non-u.s. car etc.",
    "John F. Kennedy plays a Wii U. The end": "john f. kennedy plays a wii u the end",
    "He takes vitamin-C. and R&B. daily": "he takes vitamin-c and r&b daily",
    "A Model T.": "a model t",
    "Bus No. 5 says no. Bus no.6 waits": "bus no. 5 says no bus no. 6 waits",
    "A fork.A knife,a spoon., a cup": "a fork.a knife a spoon. a cup",
    "A cat—asleep–on a mat… or... not--yet": "a cat asleep on a mat or not yet",
    "A well-lit, 2.5-inch F-16 half-pipe-": "a well-lit 2.5-inch f-16 half-pipe",
    "A b/w photo w/ pick-up/drop signs": "a b/w photo w / pick-up/drop signs",
    "It costs $1,000.50, US$5, £3, €4 or 5¢": "it costs $ 1,000.50 us$ 5 # 3 $ 4 or 5 cents",
    "50% at 10:30am, 3pm or 9 a.m. on 9/2/32": "50 % at 10:30 am 3pm or 9 a.m. on 9/2/32",
    "A 5kg, 3.5mm, 1-1/2 or ½ m² at -5°C": "a 5kg 3.5 mm 1-1/2 or 1/2 m ² at -5 ° c",
    "AT&T, at&t, A&amp;W and C++": "at&t at & t a&w and c++",
    "### Scene 1. **Sky:** *blue* 2. `sea`": "### scene 1 ** sky ** * blue * 2 sea",
    "<think>Hm</think> <UNK> #sunset by @bob_1": "<think> hm </think> <unk> #sunset by @bob_1",
    "See (https://example.com/a?b=1).": "see -lrb- https://example.com/a?b=1 -rrb-",
    "At www.my-site.org or example.com/cats.": "at www.my-site.org or example.com/cats",
    "Mail me@example.com 1234.jpg, snake_case": "mail me@example.com 1234.jpg snake_case",
    "Wow!! What?! Nice :) -----": "wow !! what ?! nice :-rrb- -----",
    "A dog😀 ❤️ ★ for ₹5": "a dog ❤ ★ for 5",
    "Un Café, cafe\u0301 and tea\xadpot": "un café cafe\u0301 and teapot",
    "Кто-то, 「猫」。 नमस्ते। كَلْب؟": "кто-то 猫 。 नमस्ते । كَلْب ؟",
    "... ! ?": "",
}


def by_java(captions):
    wrapper = pytest.importorskip("pycocoevalcap.tokenizer.ptbtokenizer")
    lines = wrapper.PTBTokenizer().tokenize({0: [{"caption": text} for text in captions]})[0]
    return [line.split() for line in lines]


@pytest.mark.parametrize(("caption", "words"), KNOWN.items())
def test_known_values(caption, words):
    assert tokenize(caption) == words.split()


def test_the_jar_gives_the_known_values(java):
    # The jar looks into the next line, so each caption is followed by the same ordinary one.
    given = [text for caption in KNOWN for text in (caption, "A dog")]
    assert by_java(given)[::2] == [words.split() for words in KNOWN.values()]


def test_agrees_with_the_jar_on_real_captions(java, shared_data):
    by_image = {}
    for row in json.loads((shared_data / "coco/karpathy_test.json").read_bytes())["annotations"]:
        by_image.setdefault(row["image_id"], []).append(row["caption"])
    captions = [caption for own in by_image.values() for caption in own]
    lines = (shared_data / "flickr8k/Flickr8k.token.txt").read_text("utf-8").splitlines()
    captions += [line.split("\t")[1] for line in lines]
    for file in [
        *sorted(shared_data.glob("coco/outputs/*")),
        shared_data / "objects/llava_7b.json",
    ]:
        captions += [row["caption"] for row in json.loads(file.read_bytes())]
    assert len(captions) > 90_000
    rows = zip(captions, tokenize_all(captions), by_java(captions), strict=True)
    assert [row for row in rows if row[1] != row[2]] == []


@pytest.mark.parametrize("space", ["\n", "\r\n", "\t", "\v", "\f", "\x85", "\xa0", "\u2028", "  "])
def test_any_white_space_is_a_space(space):
    for caption, words in KNOWN.items():
        assert tokenize(f" {caption} ".replace(" ", space)) == words.split()


@pytest.mark.parametrize("word", ["ខ្មែរ", "မြန်မာ", "ಕನ್ನಡ", "𠮷野家"])
def test_words_that_the_jar_breaks_stay_whole(word):
    assert tokenize(f"{word}, {word}") == [word, word]


def letters_and_digits(text):
    return [character for character in text if character.isalpha() or character.isdecimal()]


def test_any_text_gives_lower_case_words_without_spaces():
    rng = random.Random(0)
    parts = [*" ".join(KNOWN).split(), *" \n\0\x1f\ud800\u200b.,'-/@<>İ"]
    for _ in range(3000):
        drawn = [*rng.choices(parts, k=6), chr(rng.randrange(0x3100)), chr(rng.randrange(0x110000))]
        words = tokenize("".join(rng.sample(drawn, len(drawn))))
        assert " ".join(words).lower().split() == words


def test_no_letter_or_digit_is_lost():
    rng = random.Random(0)
    parts = [*"aBdnsty15é猫 .,:'’-/_@#<>!", "n't", "St.", "www.", "http://", ".com", "cannot"]
    for _ in range(5000):
        text = "".join(rng.choices(parts, k=10))
        assert letters_and_digits("".join(tokenize(text))) == letters_and_digits(text.lower()), text


@pytest.mark.parametrize("unit", ["a", "7", "é", ".", "'", " ", "a.", "a,", "a-", "1/", "<a", "a'"])
def test_long_runs_lose_nothing(unit):
    text = unit * (100_000 // len(unit)) + "!z"
    assert letters_and_digits("".join(tokenize(text))) == letters_and_digits(text)


def test_the_list_is_the_callers_own():
    tokenize("dog's").clear()
    assert tokenize_all(iter(["dog's", ""])) == [["dog", "'s"], []]


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(tokenizer, "_MOST_PIECES", 10)
    monkeypatch.setattr(tokenizer, "_MEMO", {})
    words = [*map(str, range(25)), "a" * 1000]
    assert tokenize(" ".join(words)) == words
    assert 0 < len(tokenizer._MEMO) <= 10
    assert words[-1] not in tokenizer._MEMO


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("一只猫坐在沙发上。", True),
        ("猫がソファーに座っている", True),
        ("一个男人拿着iPhone在街上走", True),
        ("แมวนั่งอยู่บนโซฟาสีแดง", True),
        ("ឆ្មាមួយកំពុងអង្គុយលើសាឡុង", True),
        ("一只猫坐在", True),
        ("一只猫坐", False),
        ("一只 猫 坐在 沙发 上", False),
        ("แมว นั่ง อยู่ บน โซฟา สีแดง", False),
        ("A shop with a sign that reads 北京烤鸭专卖店", False),
        ("고양이가 소파에앉아있습니다", False),
        ("A cat on a sofa", False),
        ("", False),
    ],
)
def test_looks_unsegmented(text, expected):
    assert looks_unsegmented(text) is expected
