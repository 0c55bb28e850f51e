import pytest

from tellapart.scoring.scores import Scores, SystemScores
from tellapart.web.report.findings import opening
from tellapart.web.report.score_table import score_rows


def compared(p=0.001, **changes):
    first = SystemScores("old", 500, dict.fromkeys(changes, 30.0))
    second = SystemScores(
        "new",
        500,
        {key: 30.0 + change for key, change in changes.items()},
        differences=changes,
        difference_intervals={key: (change - 2, change + 2) for key, change in changes.items()},
        p_values=dict.fromkeys(changes, p),
    )
    return Scores("", [first, second])


def said(scores):
    return " ".join(filter(None, opening(scores, ["old", "new"]))).replace("“", "").replace("”", "")


def test_the_opening_names_the_better_system_its_cost_and_how_sure_that_is():
    assert said(compared(cider=-4.0, cider_pick=6.0)) == (
        "new tells similar images apart better than old. 36.0% of the captions of new fit their "
        "own image's references better than any look-alike's, against 30.0% for old. The gap is "
        "unlikely to be chance: it is between 4.0 and 8.0 points (95% interval). Choosing new has "
        "a cost in accuracy: agreement with the references (CIDEr) goes from 30.0 to 26.0."
    )


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        (compared(cider_pick=-6.0, ciderbtw=-9.0), "old tells similar images apart better"),
        (compared(p=0.3, cider_pick=1.0), "Neither new nor old"),
        (compared(cider=1.0, r1=5.0), "among all the images"),
        (compared(cider_pick=-3.0, lookalike=5.0), "By CIDEr-pick, it is the other way round"),
        (compared(cider_pick=-3.0, r1=5.0), "new tells similar images apart better"),
        (compared(lookalike=5.0), "Nothing here checks that the captions of new are true"),
        (compared(lookalike=5.0, chair_s=4.0), "has a cost"),
        (compared(cider=1.0, ciderbtw=-9.0), "Nothing here measures"),
    ],
)
def test_the_opening_follows_the_scores_that_there_are(scores, words):
    assert words in said(scores)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"ciderbtw": -9.0, "cider": -1.0, "cider_pick": -1.0}, ""),
        ({"ciderbtw": -9.0, "cider": -1.0}, ""),
        ({"ciderbtw": -9.0, "cider": 1.0, "cider_pick": -1.0}, ""),
        ({"ciderbtw": -9.0, "cider": -1.0, "cider_pick": 1.0}, "better"),
        ({"chair_s": -9.0, "object_recall": -9.0}, ""),
        ({"chair_s": -9.0, "object_recall": 1.0}, "better"),
    ],
)
def test_a_gain_that_nonsense_also_makes_is_no_gain_and_its_reverse_no_loss(changes, verdict):
    cell = score_rows(compared(**changes))[0].cells[1]
    assert (cell.verdict, bool(cell.caveat)) == (verdict, not verdict)
    cell = score_rows(compared(**{key: -change for key, change in changes.items()}))[0].cells[1]
    assert (cell.verdict, bool(cell.caveat)) == (verdict and "worse", not verdict)


def test_a_cost_under_the_fold_is_a_cost():
    scores = compared(cider_pick=6.0, cider=-1.0, bleu4=-9.0, rouge_l=-3.0)
    scores.systems[1].p_values["cider"] = 0.4
    assert "has a cost in accuracy" in said(scores)
    assert said(scores).endswith("which could be chance; it is worse by BLEU-4, ROUGE-L.")


def test_with_long_captions_only_what_ignores_length_decides():
    scores = compared(cider=-20.0, cider_pick=-20.0, lookalike=9.0, chair_s=-2.0)
    text = " ".join(opening(scores, ["old", "new"], ["new"]))
    assert text.startswith("“new” tells similar images apart better")
    assert "CIDEr" not in text
    assert [row.cells[1].verdict for row in score_rows(scores, ["new"])] == [
        "",
        "",
        *["better"] * 2,
    ]
