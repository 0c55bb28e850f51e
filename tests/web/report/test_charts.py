from collections import Counter
from itertools import chain

from hypothesis import given, settings
from hypothesis import strategies as st

from tellapart.scoring.scores import Scores, SystemScores
from tellapart.web.report import charts
from tellapart.web.report.plot import Axis
from tellapart.web.report.score_table import score_rows

quick = settings(derandomize=True, max_examples=60, deadline=None)


@quick
@given(st.lists(st.lists(st.sampled_from("abcdefg"))))
def test_word_frequency_curves_count_words_used_at_most_f_times(sentences):
    counts = Counter(chain(*sentences)).values()
    expected = [(f, sum(count <= f for count in counts)) for f in sorted(set(counts))]
    assert charts.words_up_to_frequency(sentences) == expected


@quick
@given(st.lists(st.floats(-1e9, 1e9), min_size=1))
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    axis = Axis.linear("", values)
    assert 2 <= len(axis.ticks) <= 9
    assert all(-1e-6 <= axis.fraction(value) <= 1 + 1e-6 for value in values)


def two_systems(p=0.01):
    first = SystemScores("a", 9, {"cider": 70.0, "cider_pick": 40.0, "ciderbtw": 50.0})
    changes = {"cider": 10.0, "cider_pick": 10.0, "ciderbtw": -10.0}
    scores = {key: first[key] + change for key, change in changes.items()}
    second = SystemScores("b", 9, scores, differences=changes, p_values=dict.fromkeys(changes, p))
    return Scores("", [first, second])


def test_the_better_system_is_up_and_to_the_right():
    chart = charts.trade_off(two_systems(), {"a": 0, "b": 1})
    assert chart.across(50) > chart.across(40)
    assert chart.down(80) < chart.down(70)
    assert [series.markers for series in chart.series] == [[(40, 70)], [(50, 80)]]


def test_a_verdict_follows_the_metrics_direction_and_needs_significance():
    assert [row.cells[1].verdict for row in score_rows(two_systems())] == ["better"] * 3
    assert [row.cells[1].verdict for row in score_rows(two_systems(p=0.2))] == [""] * 3


def test_training_curves_skip_gaps_and_mark_stages():
    rows = [
        {"stage": "xe", "step": 10, "loss": 3.0, "cider": 50.0},
        {"stage": "xe", "step": 20, "loss": float("nan"), "cider": None},
        {"stage": "rl", "step": 30, "loss": -0.1, "cider": 60.0},
    ]
    cider, loss = charts.training_curves({"a": rows, "b": []}, {"a": 0, "b": 1})
    assert [list(series.line) for series in cider.series] == [[(10, 50), (30, 60)]]
    assert list(loss.series[0].line) == [(10, 3), (30, -0.1)]
    assert cider.dividers == [(0, "xe"), (20, "rl")]
