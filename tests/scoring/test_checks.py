"""Inputs on which other tools are silently wrong, or crash without a reason."""

import subprocess
import sys

import pytest
from pycocoevalcap.bleu.bleu import Bleu

from tellapart.api.score import idf_table, score
from tellapart.core.errors import DataError, DependencyError, TellapartWarning
from tellapart.scoring.checks import MOST_CHARACTERS, MOST_WORDS
from tellapart.scoring.comparison import read_comparison
from tellapart.scoring.scorer import ScoreOptions

REFERENCES = {1: ["a red mug on a desk"], 2: ["a dog runs on grass"], 3: ["two men ride bikes"]}
CANDIDATES = {1: "a red mug", 2: "a dog runs on sand", 3: "two men ride bikes"}


@pytest.mark.parametrize("space", ["\r\n", "\r", "\t", "\v", "\f", "\x85", "\u2028", "\xa0"])
def test_any_white_space_is_a_space(space):
    references = REFERENCES | {1: [f"a red{space}mug on a desk"]}
    result = score(references, CANDIDATES | {1: f"a red{space}mug"})
    assert dict(result) == dict(score(REFERENCES, CANDIDATES))


def test_one_image_says_why_cider_is_undefined():
    with pytest.warns(TellapartWarning, match="is undefined") as caught:
        result = score([["two men ride bikes"]], ["two men ride bikes"])
    assert "only one image" in str(caught[0].message)
    assert result["rouge_l"] == 100
    assert set(result.to_dict()["skipped"]) == {"cider", "ciderbtw", "cider_pick"}
    with pytest.raises(KeyError, match="--idf"):
        result["cider"]


def test_one_image_is_scored_with_a_table():
    one = [["two men ride bikes"]], ["two men ride bikes"]
    assert score(*one, metrics="cider", idf=idf_table(REFERENCES))["cider"] == pytest.approx(1000)


def test_samples_of_one_image_have_no_cider_either():
    with pytest.raises(DataError, match="all have the same references"):
        score([["a red mug"]] * 3, ["a red mug", "a mug", "a cup"], metrics="cider")


ROWS = [{"image_id": image, "caption": text} for image, text in CANDIDATES.items()]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        (ROWS[:2], r"no caption for image 3.*--subset"),
        ([*ROWS, {"image_id": 9, "caption": "a cat"}], "image 9"),
        ([*ROWS, ROWS[1]], "more than one caption is given for image 2"),
        ([*ROWS[:2], {"image_id": 3, "caption": None}], "null for image 3"),
    ],
)
def test_faulty_ids_are_named(rows, complaint):
    with pytest.raises(DataError, match=complaint):
        score(REFERENCES, rows)
    with pytest.raises(DataError, match=rf"^second.*{complaint}"):
        score(REFERENCES, {"first": ROWS, "second": rows})


@pytest.mark.parametrize(
    ("text", "words", "complaint"),
    [
        ("", "", "empty.* image 2"),
        (" ... ", "", "empty.* image 2"),
        ("a dog " * 5000, "a dog " * 5000, "image 2 with 10,000 words"),
    ],
    ids=["empty", "punctuation", "runaway"],
)
def test_odd_captions_are_named_and_scored_as_pycocoevalcap_does(text, words, complaint):
    with pytest.warns(TellapartWarning, match=complaint):
        result = score(REFERENCES, CANDIDATES | {2: text})
    res = {image: [caption] for image, caption in (CANDIDATES | {2: words}).items()}
    assert result["bleu4"] == pytest.approx(100 * Bleu().compute_score(REFERENCES, res)[0][3])


@pytest.mark.parametrize("text", ["a " * (MOST_WORDS + 1), "a" * (MOST_CHARACTERS + 1)], ids=len)
def test_captions_past_the_limit_are_refused(text):
    with pytest.raises(DataError, match="the limit, for image 2"):
        score(REFERENCES, CANDIDATES | {2: text})
    with pytest.raises(DataError, match="the limit, for image 2"):
        score(REFERENCES | {2: [text]}, CANDIDATES)


def test_the_length_penalty_is_explained_in_both_directions():
    tripled = {image: " ".join(texts * 3) for image, texts in REFERENCES.items()}
    with pytest.warns(TellapartWarning, match="length penalty leaves 25%"):
        score(REFERENCES, tripled)
    with pytest.warns(TellapartWarning, match="length penalty"):
        score(tripled, CANDIDATES)


def test_an_empty_reference_is_named():
    with pytest.warns(TellapartWarning, match="a reference has no words for image 2"):
        score(REFERENCES | {2: ["a dog", "."]}, CANDIDATES)


@pytest.mark.parametrize(
    ("references", "candidates"),
    [
        (["一只狗在草地上奔跑。", "桌子上有一个红色杯子"], ["一只狗在草地", "红色 杯子"]),
        (["犬が芝生を走っている。", "机の上の赤いカップ"], ["犬が走っている", "赤いカップ"]),
        (["สุนัขวิ่งบนสนามหญ้า ในสวน", "แก้วสีแดงบนโต๊ะ"], ["สุนัขวิ่ง", "แก้วสีแดง"]),
    ],
    ids=["Chinese", "Japanese", "Thai"],
)
def test_text_without_spaces_is_scored_by_character(references, candidates):
    references = [[text] for text in references]
    gts = {n: [" ".join(text.strip("。"))] for n, (text,) in enumerate(references)}
    res = {n: [" ".join(text)] for n, text in enumerate(candidates)}
    result = score(references, candidates, metrics="bleu2")
    assert result["bleu2"] == pytest.approx(100 * Bleu().compute_score(gts, res)[0][1])
    assert "|tok:ptb+characters|" in result.signature
    assert idf_table(references).tokenizer == "ptb+characters"
    with pytest.warns(TellapartWarning, match="not split into words"):
        score(references, candidates, metrics="bleu2", tokenizer="whitespace")


def test_chinese_that_is_split_into_words_keeps_them():
    references = [["一只 狗 在 草地 上 奔跑"], ["桌子 上 有 一个 红色 杯子"]]
    result = score(references, ["一只 狗 在 草地", "红色 杯子"], metrics="length")
    assert (result["length"], "|tok:ptb|" in result.signature) == (3, True)


def test_without_java_the_other_metrics_remain(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.warns(TellapartWarning, match="needs .*Java"):
        result = score(REFERENCES, CANDIDATES, metrics="default,meteor,spice")
    assert dict(result) == dict(score(REFERENCES, CANDIDATES))
    assert set(result.skipped) == {"meteor", "spice"}
    with pytest.raises(DependencyError, match="METEOR needs Java"):
        score(REFERENCES, CANDIDATES, metrics="meteor")


def test_scoring_prints_nothing_writes_nothing_and_stays_light():
    program = f"""
import os, sys

def forbid(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "subprocess.Popen"):
        raise SystemExit(f"{{event}} {{arguments}}")

sys.addaudithook(forbid)
from tellapart.api.score import score
score({REFERENCES}, {CANDIDATES}, similar={{1: [2], 2: [3], 3: [1]}})
sys.exit(" ".join({{"torch", "scipy", "rich", "pydantic"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_tags_are_left_out_unless_they_are_kept():
    references = [["a red mug on a desk"], ["a dog runs on grass"], ["a boat on a lake"]]
    captions = ["a red mug", "a dog runs", "a boat"]
    wrapped = ["<think>A desk?</think>a red mug", "<answer>a dog runs</answer>"]
    wrapped += ["<thought>A lake.</thought> a boat"]
    marked = [[f"<start> {text} <end>"] for (text,) in references]
    stripped, kept = score(marked, wrapped), score(references, wrapped, strip_tags=False)
    assert dict(stripped) == dict(score(references, captions))
    assert kept["bleu1"] < stripped["bleu1"]
    assert "|tags:stripped|" in stripped.signature
    assert "|tags:kept|" in kept.signature


def test_reports_and_studies_find_look_alikes_by_character():
    references = [["一只狗在草地上奔跑"], ["桌子上的红色杯子"], ["小狗在草地"], ["红色杯子里有茶"]]
    options = ScoreOptions(k=1)
    given = read_comparison(references, ["狗在草地", "红色杯子", "小狗", "杯子里有茶"], options)
    assert given.similar.neighbours == {"0": ["2"], "1": ["3"], "2": ["0"], "3": ["1"]}
    assert "|tok:ptb+characters|" in given.score(ScoreOptions(metrics="cider")).signature
