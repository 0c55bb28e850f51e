import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tellapart.text import ptb_words, tokenizer
from tellapart.text.ptb_rules import LONGEST_TOKEN
from tellapart.text.tokenizer import looks_unsegmented, tokenize, tokenize_all

AWKWARD = Path(__file__).with_name("awkward_captions.txt").read_text("utf-8").splitlines()
FRAGMENTS = [
    *"""a B The dog no. St. Inc. U.S. cannot n't 's 'em o' ' ’ ‘ “ ” " ` - -- _ / \\ . , : ; ! ? ( )
    [ } < > <b> & &amp; @ # $ € % * + = ^ | 1 12 90s 555 2020 1/2 3.5 ½ ² é … — ° www. .com .jpg
    """.split(),  # noqa: SIM905
    *"\u0301\xad\u200b😀",
    *" " * 15,
]
ANY_TEXT = st.text(st.characters()) | st.lists(st.sampled_from(FRAGMENTS)).map("".join)
fuzz = settings(derandomize=True, deadline=None, max_examples=200)


def assert_agrees_with_java(captions, *, in_file_order=False):
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    # Java looks into the next caption, so each is followed by one that begins as it does.
    lines = [" ".join(caption.split()) for caption in captions]
    if not in_file_order:
        lines = [text for line in lines for text in (line, next_like(line))]
    java = PTBTokenizer().tokenize({0: [{"caption": line} for line in [*lines, "end"]]})[0][:-1]
    expected = [line.split() for line in (java if in_file_order else java[::2])]
    compared = zip(captions, tokenize_all(captions), expected, strict=True)
    assert [row for row in compared if row[1] != row[2]] == []


def next_like(line):
    first = line.partition(" ")[0]
    return f"{first} dog" if first.rstrip(".").isalpha() else "a dog"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man's dog (a pug) cannot swim.", "a man 's dog -lrb- a pug -rrb- can not swim"),
        ("It isn’t “gonna” rain -- won't it?", "it is n't gon na rain wo n't it"),
        ("$4.99, £5, €6 or 50¢", "$ 4.99 # 5 $ 6 or 50 cents"),
        ("1 1/2 cups and ½ a lemon", "1 1/2 cups and 1/2 a lemon"),
        ("Dr. J. Smith of Main St., U.S.A.", "dr. j. smith of main st. u.s.a."),
        ("no. 5 says no. Plan B. The end", "no. 5 says no plan b the end"),
        ("A new Wii U.", "a new wii u"),
        ("a new wii u.", "a new wii u."),
        ("a car wash. in Wash.", "a car wash in wash."),
        ("a black-and-white t-shirt/top", "a black-and-white t-shirt/top"),
        (
            "see https://example.com/a?b=1, me@example.com",
            "see https://example.com/a?b=1 me@example.com",
        ),
        ("**Café** 🐶 at 10:45pm!!", "** café ** at 10:45 pm !!"),
        ("a red\r\nmug", "a red mug"),
        (" ... ", ""),
        ("", ""),
    ],
)
def test_known_values(text, expected):
    assert tokenize(text) == expected.split()


def test_agrees_with_java_on_awkward_captions(java):
    assert_agrees_with_java(AWKWARD)


def test_agrees_with_java_on_every_special_word(java):
    lists = [value for name, value in vars(ptb_words).items() if name.isupper()]
    forms = [
        form
        for word in sorted(frozenset().union(*lists))
        for form in (word, word.capitalize(), word.upper())
    ]
    assert_agrees_with_java([f"x {w}. y {w}. 5 {w}.x {w}, B. {w} z {w}. Ltd" for w in forms])


def test_agrees_with_java_on_random_fragments(java):
    rng = random.Random(0)
    assert_agrees_with_java(["".join(rng.choices(FRAGMENTS, k=6)) for _ in range(5000)])


def test_agrees_with_java_on_all_of_flickr8k_and_cocos_test_split(shared_data, java):
    flickr = (shared_data / "flickr8k/Flickr8k.token.txt").read_text("utf-8").splitlines()
    coco = json.loads((shared_data / "coco/karpathy_test.json").read_bytes())["annotations"]
    captions = [line.split("\t")[1] for line in flickr] + [row["caption"] for row in coco]
    assert_agrees_with_java(captions, in_file_order=True)


@fuzz
@given(ANY_TEXT)
def test_any_text_gives_lower_case_tokens_without_spaces(text):
    tokens = tokenize(text)
    assert " ".join(tokens).lower().split() == tokens


@fuzz
@given(ANY_TEXT, st.sampled_from(["\r\n", "\t", "  ", "\xa0", "\u2028", "\x85", "\u3000"]))
def test_any_white_space_is_a_space(text, space):
    assert tokenize(space + text.replace(" ", space) + space) == tokenize(text)


def test_the_shortcuts_change_nothing(monkeypatch):
    class NoShortcuts(dict):
        def __missing__(self, piece):
            return None

    rng = random.Random(1)
    texts = AWKWARD + ["".join(rng.choices(FRAGMENTS, k=8)) for _ in range(2000)]
    with_shortcuts = tokenize_all(texts)
    monkeypatch.setattr(tokenizer, "_memo", NoShortcuts())
    assert tokenize_all(texts) == with_shortcuts


def test_the_memo_is_bounded_and_safe_from_callers(monkeypatch):
    monkeypatch.setattr(tokenizer, "_MEMO_ENTRIES", 10)
    tokenize(" ".join(f"q{'z' * n}" for n in range(100)))
    assert len(tokenizer._memo) <= 10
    tokenize("mug").append("spoiled")
    assert tokenize("mug") == ["mug"]


@pytest.mark.parametrize("unit", ["a,", "a@.", "<a ", '<a b="', "www.a/", "1-", "a.", "é"])
def test_long_runs_lose_no_letter_or_digit(unit):
    text = unit * (3 * LONGEST_TOKEN // len(unit))
    tokens = tokenize(text)
    assert max(map(len, tokens)) <= LONGEST_TOKEN
    assert [c for c in "".join(tokens) if c.isalnum()] == [c for c in text if c.isalnum()]


def test_plain_captions_compile_no_rules():
    program = (
        "from tellapart.text import ptb_rules, tokenizer;"
        "tokenizer.tokenize('A dog, a cat.');"
        "print(ptb_rules._rules.cache_info().currsize)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0\n"


@pytest.mark.parametrize(
    ("text", "unsegmented"),
    [
        ("一只狗在草地上奔跑", True),
        ("一只狗在跑。", True),
        ("犬が芝生を走っている", True),
        ("สุนัขวิ่งบนชายหาด", True),
        ("一只 狗 在 草地 上 奔跑", False),
        ("สุนัข วิ่ง บน ชายหาด", False),
        ("犬 が サッカーボール を 追う", False),
        ("a sign that reads 東京都庁第一本庁舎 on a wall", False),
        ("강아지가 잔디밭을 달린다", False),
        ("a café", False),
        ("", False),
    ],
)
def test_looks_unsegmented(text, unsegmented):
    assert looks_unsegmented(text) is unsegmented
