"""A stored file that breaks its schema is refused, with the place where it does."""

import copy
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import torch

from tellapart import DataError, IdfTable, SimilarSets, TellapartError
from tellapart.core.formats import REPLIES
from tellapart.models.captioners.folder import TrainedModel

OPENERS = {
    "idf.json": IdfTable.load,
    "similar.json": SimilarSets.load,
    "model/model.json": lambda path: TrainedModel.load(path.parent, torch.device("cpu")),
}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / "v1", tmp_path / "v1")


def spoilt(content, wrong, place=()):
    """The content with each field in turn, and each list's first item, made wrong."""
    part = content
    for key in place:
        part = part[key]
    if isinstance(part, dict | list):
        for key in list(part)[: None if isinstance(part, dict) else 1]:
            yield from spoilt(content, wrong, (*place, key if isinstance(part, dict) else 0))
    if place:
        whole = part = copy.deepcopy(content)
        for key in place[:-1]:
            part = part[key]
        part[place[-1]] = wrong
        yield place, whole


@pytest.mark.parametrize("wrong", [None, -1])
@pytest.mark.parametrize("name", OPENERS)
def test_a_null_or_negative_field_is_refused(name, wrong, stored):
    path, accepted = stored / name, set()
    for place, content in spoilt(json.loads(path.read_text()), wrong):
        path.write_text(json.dumps(content))
        try:
            OPENERS[name](path)
        except TellapartError as error:
            assert path.name in str(error)  # noqa: PT017
        else:
            accepted.add(place[-1])
    # No tokenizer, an id of -1, a floor of -1 and a note for the record are all in order.
    assert accepted <= {"tokenizer", 0 if name == "similar.json" else "", "negative_floor", "size"}


@pytest.mark.parametrize("name", OPENERS)
def test_no_version_is_damage_and_a_later_one_needs_an_upgrade(name, stored):
    path = stored / name
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"version": 99}))
    with pytest.raises(DataError, match=r"version 99.*Upgrade"):
        OPENERS[name](path)
    del content["version"]
    path.write_text(json.dumps(content))
    with pytest.raises(DataError, match=r"damaged: it does not say which format version it has\.$"):
        OPENERS[name](path)


def test_replies_of_every_kind_come_back_as_they_were(tmp_path):
    replies = {"name \udcff": "text \udcff", "odds": 0.5, "texts": ["a", "b"], "all": [1.0, 2]}
    REPLIES.write(tmp_path / "replies.json", {"replies": replies})
    assert REPLIES.read(tmp_path / "replies.json")["replies"] == replies


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM design",
        "DROP TABLE design",
        "UPDATE design SET json = substr(json, 1, 99)",
        "UPDATE design SET json = '{}'",
        "UPDATE design SET json = json_set(json, '$.plan.trials', null)",
        "UPDATE design SET json = json_set(json, '$.items', json('[]'))",
        "UPDATE answers SET answer = '[1'",
        "PRAGMA user_version = 0",
    ],
)
def test_a_damaged_study_is_named(damage, stored, command):
    with closing(sqlite3.connect(stored / "study.sqlite")) as db, db:
        db.execute(damage)
    outcome = command("study", "results", stored / "study.sqlite")
    assert outcome.code == 2
    assert "study.sqlite" in outcome.err
    assert "Upgrade" not in outcome.err
