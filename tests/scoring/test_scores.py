import csv
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tellapart.core.errors import ConfigError
from tellapart.scoring.metrics import DEFAULT
from tellapart.scoring.scores import Scores, SystemScores, signature_of

AWKWARD = "=a_b|<i>& \\x 5%"
SCORES = Scores(
    "tok:ptb",
    [
        SystemScores("base", 9, {"cider": 79.25, "unique": 7}, {"cider": (70.0, 88.5)}),
        SystemScores(
            AWKWARD,
            9,
            {"cider": 71.04, "unique": 9},
            intervals={"cider": (60.0, 80.0)},
            differences={"cider": -8.21, "unique": 2},
            p_values={"cider": 0.0009},
        ),
    ],
)


def test_table():
    assert SCORES.format().splitlines() == [
        "System                  CIDEr  Unique",
        "base                     79.2       7",
        "  95% interval   [70.0, 88.5]",
        "=a_b|<i>& \\x 5%          71.0       9",
        "  95% interval   [60.0, 80.0]",
        "  difference             -8.2      +2",
        "  p                    <0.001",
        "",
        "Scores are x 100, except Unique, Vocabulary and Length. CIDEr is CIDEr-D.",
        "tok:ptb",
    ]


def test_names_stay_text_in_every_format():
    assert r"| =a\_b\|\<i\>\& \\x 5% | 71.0 | 9 |" in SCORES.format("markdown")
    latex = SCORES.format("latex")
    assert r"=a\_b\textbar{}\textless{}i\textgreater{}\& \textbackslash{}x 5\% &" in latex
    assert json.loads(SCORES.format("json"))["systems"][1]["name"] == AWKWARD
    _, row = csv.DictReader(io.StringIO(SCORES.format("csv")))
    assert (row["system"], row["cider"], row["cider_difference"]) == (
        f"'{AWKWARD}",
        "71.04",
        "-8.21",
    )
    assert signature_of({"judge": "a|b\n`c`"}) == "judge:a_b__c_"


def test_a_system_with_fewer_scores_leaves_gaps():
    scores = Scores("tok:ptb", [*SCORES.systems, SystemScores("human", 9, {"unique": 8})])
    lines = scores.format("csv").splitlines()
    assert lines[0].endswith("cider_p,signature")
    assert lines[-1] == "human,9,,8,,,,,,tok:ptb"


def test_lookup():
    assert SCORES["base"]["cider"] == 79.25
    assert dict(Scores("", SCORES.systems[:1])) == {"cider": 79.25, "unique": 7}
    with pytest.raises(KeyError, match="several systems"):
        SCORES["cider"]
    with pytest.raises(ConfigError, match="no format 'xml'"):
        SCORES.format("xml")


def test_latex_is_one_table_with_the_best_marked_and_intervals_on_request():
    def lines(**options):
        text = SCORES.format("latex", **options)
        return [" ".join(line.split()) for line in text.splitlines() if line[0] != "%"]

    assert lines()[:5] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"System & CIDEr~$\uparrow$ & Unique~$\uparrow$ \\",
        r"\midrule",
        r"base & \textbf{79.2} & 7 \\",
    ]
    assert lines()[5].endswith(r"& 71.0$^\dagger$ & \textbf{9} \\")
    assert lines()[6:] == [r"\bottomrule", r"\end{tabular}"]
    assert r"base & \textbf{79.2} {\scriptsize [70.0, 88.5]} & 7 \\" in lines(intervals=True)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("accuracy", [40.0, 60.0])
@pytest.mark.parametrize(
    ("key", "beside"),
    [("ciderbtw", "cider"), ("ciderbtw", "cider_pick"), ("chair_s", "object_recall")],
)
def test_latex_does_not_bold_a_low_that_nonsense_also_reaches(key, beside, accuracy, order):
    old = SystemScores("old", 9, {key: 30.0, beside: 50.0})
    new = SystemScores("new", 9, {key: 10.0, beside: accuracy})
    latex = Scores("", [old, new][::order]).format("latex")
    bold = sorted(re.findall(r"textbf\{(.*?)\}", latex))
    assert bold == (["10.0", "60.0"] if accuracy > 50 else ["50.0"])
    assert ("another system has a higher" in latex) == (accuracy < 50)


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_latex_compiles_with_booktabs_alone(tmp_path):
    values, ends = dict.fromkeys(DEFAULT, -121.1), dict.fromkeys(DEFAULT, (-1.9, 3.3))
    names = ["[x]", AWKWARD, "*", "{~^#$é", r"\hline", "1e5"]
    each = {"a_1.jpg": values | {"invented": ["cat"]}}
    systems = [
        SystemScores(name, 9, values, ends, p_values=dict.fromkeys(DEFAULT, 0), per_image=each)
        for name in names
    ]
    for system in systems:
        system.groups["in_domain"] = SystemScores(system.name, 3, {"cider": 1.0})
    options = [{}, {"intervals": True}, {"per_image": True}]
    body = "\n\n".join(Scores("tok:a_b", systems).format("latex", **one) for one in options)
    page = (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "paper.tex").write_text(page, "utf-8")
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("style", ["table", "json", "csv", "markdown", "latex"])
def test_a_row_names_its_own_baseline(style):
    row = replace(SCORES.systems[1], against="elsewhere")
    assert "elsewhere" in Scores("", [SCORES.systems[0], row]).format(style)
