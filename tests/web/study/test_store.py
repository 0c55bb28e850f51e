import sqlite3
from contextlib import closing

import pytest

from tellapart.core.errors import DataError
from tellapart.web.study.design import Item, Plan, draw_trials
from tellapart.web.study.store import Study, write_study
from tests.web.study.simulation import make_study


def test_links_are_long_and_do_not_follow_from_the_seed(tmp_path):
    one, other = make_study(tmp_path / "one"), make_study(tmp_path / "other")
    assert one.trial(2, 5) == other.trial(2, 5)
    assert len({*one.links(), *other.links()}) == 6
    assert all(len(link.split("/")[2]) >= 22 for link in one.links())


def test_a_trial_keeps_its_first_answer(tmp_path):
    study = make_study(tmp_path / "study")
    study.record(study.trial(1, 1), [1])
    study.record(study.trial(1, 1), [0])
    assert [answer.values for answer in Study(study.path).answers()] == [(1,)]
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


def test_odd_names_are_stored_as_they_are(tmp_path):
    name = "'); DROP TABLE trials; -- \udcff\x00"
    plan = Plan((name,), ("retrieval",), 1, 1, 0)
    items = [Item(name, "007", {name: name})]
    trials = draw_trials(plan, items)
    path = tmp_path / "a ?#%20 study"
    write_study(path, plan, items, trials, {name: b"one", "007": b"two"}, {}, "")
    study = Study(path)
    assert (study.plan, study.items, study.trial(1, 1)) == (plan, {name: items[0]}, trials[0])
    assert (study.picture(name), study.picture("007")) == (b"one", b"two")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = make_study(tmp_path / "study").path
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(DataError, match=r"format version 2.*Upgrade"):
        Study(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "There is no study"), (b"", "not a tellapart study"), (b"text" * 99, "Cannot read")],
)
def test_other_files_are_refused_and_left_alone(tmp_path, content, message):
    path = tmp_path / "study"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(DataError, match=message):
        Study(path)
    assert (path.read_bytes() if path.exists() else None) == content
