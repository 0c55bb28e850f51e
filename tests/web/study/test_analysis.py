"""All raters here are simulated. Expected values come from the raw answers, through scipy."""

import csv
import io
import json
import random
from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from tellapart.web.study.analysis import analyse
from tellapart.web.study.design import Item
from tests.web.study.simulation import SYSTEMS, answer_everything, make_study, quality

FIRST, SECOND, THIRD = SYSTEMS


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("study") / "s", images=9, participants=6, trials=8)
    answer_everything(study, random.Random(0), noise=0.4)
    return study


@pytest.fixture(scope="module")
def results(study):
    return analyse(study)


def row(results, table, **wanted):
    [found] = [row for row in results.tables[table] if wanted.items() <= row.items()]
    return found


def answers(study, protocol, system):
    return [
        (answer.trial, answer.values)
        for answer in study.answers()
        if answer.trial.protocol == protocol and system in answer.trial.systems
    ]


def test_the_z_test_is_scipys_chi_square_of_the_two_by_two_table(study, results):
    hits = [
        [trial.images[given] == trial.target for trial, (given,) in answers(study, "retrieval", s)]
        for s in (FIRST, THIRD)
    ]
    table = [[sum(some), len(some) - sum(some)] for some in hits]
    expected = stats.chi2_contingency(table, correction=False)
    found = row(results, "retrieval", system=THIRD)
    assert found["correct"].value == pytest.approx(np.mean(hits[1]))
    assert found["difference"].value == pytest.approx(np.mean(hits[1]) - np.mean(hits[0]))
    assert found["z"].statistic * found["difference"].value > 0
    assert (found["z"].statistic ** 2, found["z"].p) == pytest.approx(tuple(expected)[:2])


@pytest.mark.parametrize(("index", "criterion"), [(0, "distinctiveness"), (1, "accuracy")])
def test_chi_square_and_paired_t_match_scipy(study, results, index, criterion):
    wins = [t.systems[given[index]] == SECOND for t, given in answers(study, "choice", SECOND)]
    found = row(results, "choice", system=SECOND, criterion=criterion)
    expected = stats.chisquare([sum(wins), len(wins) - sum(wins)])
    assert found["preferred"].value == pytest.approx(np.mean(wins))
    assert (found["chi_square"].statistic, found["chi_square"].p) == pytest.approx(tuple(expected))

    third, first = (
        [given[2 * t.systems.index(name) + index] for t, given in answers(study, "rating", name)]
        for name in (THIRD, FIRST)
    )
    found = row(results, "rating", system=THIRD, criterion=criterion)
    assert found["rating"].value == pytest.approx(np.mean(third))
    assert (found["t"].statistic, found["t"].p) == pytest.approx(
        tuple(stats.ttest_rel(third, first))
    )


@pytest.mark.parametrize(("label", "systems"), [(THIRD, [THIRD]), ("(all)", [SECOND, THIRD])])
def test_correlations_match_scipy(study, results, label, systems):
    scores = defaultdict(list)
    for name in systems:
        for trial, (given,) in answers(study, "comparison", name):
            scores[name, trial.target].append(given if trial.systems[1] == name else -given)
    between = study.measures["ciderbtw"]
    metric = [between[FIRST][image] - between[name][image] for name, image in scores]
    people = [np.mean(given) for given in scores.values()]
    found = row(results, "correlation", system=label)
    assert found["pearson"].value == pytest.approx(stats.pearsonr(metric, people).statistic)
    assert found["spearman"].value == pytest.approx(stats.spearmanr(metric, people).statistic)
    assert found["kendall"].value == pytest.approx(stats.kendalltau(metric, people).statistic)


def test_raters_without_noise_give_back_what_was_built_in(tmp_path):
    study = make_study(tmp_path / "study", participants=2)
    answer_everything(study, random.Random(0), noise=0)
    results = analyse(study)
    gain = np.mean([quality(image, 2) - quality(image, 0) for image in range(6)])
    assert [row["correct"].value for row in results.tables["retrieval"]] == [1, 1, 1]
    assert row(results, "choice", system=THIRD, criterion="accuracy")["preferred"].value == 0
    assert row(results, "rating", system=THIRD, criterion="accuracy")["rating"].value == 3
    assert row(results, "comparison", system=THIRD)["score"].value == pytest.approx(gain)
    assert row(results, "correlation", system="(all)")["pearson"].value == pytest.approx(1)


def test_every_format_holds_the_results(results):
    correct = row(results, "retrieval", system=SECOND)["correct"]
    low, high = correct.interval
    assert f"{100 * correct.value:.1f} [{100 * low:.1f}, {100 * high:.1f}]" in results.format()
    stored = json.loads(results.format("json"))
    assert stored["tables"]["retrieval"][1]["correct"]["interval"] == [low, high]
    rows = list(csv.DictReader(io.StringIO(results.format("csv"))))
    assert len(rows) == 6 * 8 * (1 + 2 + 6 + 1)
    hits = [int(r["value"]) for r in rows if (r["protocol"], r["system"]) == ("retrieval", SECOND)]
    assert np.mean(hits) == correct.value


def test_a_study_that_has_barely_begun_has_results(tmp_path):
    items = [
        Item("photo-0", "photo-2", {"a": "=1+1", "b": "=2+2"}),
        Item("photo-1", "photo-3", {"a": "=3+3", "b": "=3+3"}),
    ]
    study = make_study(tmp_path / "study", images=2, participants=1, items=items)
    assert analyse(study).format().startswith("0 of 6 trials answered")
    study.record(study.trial(1, 1), [0])
    results = analyse(study)
    assert "same caption for 1 of 2 images" in results.format()
    assert "NaN" not in results.format("json")
    assert next(csv.DictReader(io.StringIO(results.format("csv"))))["caption"].startswith("'=")
