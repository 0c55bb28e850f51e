"""All participants here are simulated."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from fastapi.testclient import TestClient

from tellapart.core.errors import TellapartWarning
from tellapart.web.study.analysis import analyse
from tellapart.web.study.server import make_app
from tellapart.web.study.store import Study
from tests.web.study.simulation import make_study, perfect_answer, served


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study", trials=3)


@pytest.fixture
def client(study):
    with TestClient(make_app(study)) as client:
        yield client


def test_a_participant_can_finish_without_learning_a_system_or_a_file_name(study, client):
    link = study.links()[0]
    seen = [client.get(path) for path in (link, "/static/study.js", link + "next")]
    while trial := seen[-1].json()["trial"]:
        assert set(trial) == {"position", "protocol", "pictures", "captions"}
        address = f"{link}trials/{trial['position']}"
        pictures = [client.get(f"{address}/pictures/{n}") for n in range(trial["pictures"])]
        assert len({tuple(picture.headers) for picture in pictures}) == 1
        answer = perfect_answer(trial["protocol"], trial["captions"], [p.content for p in pictures])
        seen += [*pictures, client.post(address, json=answer)]
    assert (seen[-1].json()["done"], seen[-1].json()["total"]) == (12, 12)
    for response in seen:
        everything = f"{response.url} {response.headers} {response.text}"
        assert "-system" not in everything
        assert "photo-" not in everything
        assert response.headers["referrer-policy"] == "no-referrer"
    assert [row["correct"].value for row in analyse(study).tables["retrieval"]] == [1, 1, 1]


def test_an_answer_sent_twice_counts_once(study, client):
    address = study.links()[0] + "trials/1"
    replies = [client.post(address, json=[value]).json() for value in (1, 1, 0)]
    assert [reply["trial"]["position"] for reply in replies] == [2, 2, 2]
    assert [reply["kept_earlier"] for reply in replies] == [False, False, True]
    assert [answer.values for answer in study.answers()] == [(1,)]


def test_only_the_studys_own_open_pictures_are_served(study, client):
    link = study.links()[0]
    closed = [
        "/p/wrong/",
        "/p/wrong/next",
        "/p/wrong/trials/1/pictures/0",
        link + "trials/2/pictures/0",
        link + "trials/0/pictures/0",
        link + f"trials/{10**30}/pictures/0",
        link + "trials/1/pictures/2",
        link + "trials/1/pictures/-1",
        link + "trials/1/pictures/..%2Fstudy",
        "/static/..%2Fstore.py",
        "/static/store.py",
        "/docs",
        "/openapi.json",
    ]
    assert {path: client.get(path).status_code for path in closed} == dict.fromkeys(closed, 404)
    assert client.post(link + "trials/2", json=[0]).status_code == 404
    assert link not in client.get("/").text


def test_bad_and_oversized_answers_are_refused(study, client):
    address = study.links()[0] + "trials/1"
    for body in [b"", b"[2]", b"[0, 0]", b"[true]", b"[0.0]", b"{}", b"\xff", b"[" * 1000]:
        assert client.post(address, content=body).status_code == 422
    padded = b"[0]" + b" " * 2000
    assert client.post(address, content=padded).status_code == 413
    assert client.post(address, content=iter([padded])).status_code == 413  # no length declared
    assert study.answers() == []


def test_an_answer_that_cannot_be_saved_is_not_acknowledged(study, client):
    link = study.links()[0]
    study.path.unlink()
    with pytest.warns(TellapartWarning, match="Cannot read"):
        assert client.post(link + "trials/1", json=[0]).status_code == 503
    assert not study.path.exists()


def test_fifty_at_once_lose_nothing_even_when_the_server_is_killed(tmp_path):
    study = make_study(tmp_path / "study", participants=50, trials=3, protocols=("comparison",))
    acknowledged = set()
    together = threading.Barrier(50)

    def value(number, position):
        return (number + position) % 13 - 6

    def take_part(number, link, after_each):
        together.wait(60)
        state = http.get(link + "next").json()
        while trial := state["trial"]:
            position = trial["position"]
            reply = http.post(f"{link}trials/{position}", json=[value(number, position)])
            state = reply.raise_for_status().json()
            acknowledged.add((number, position))
            after_each()

    def take_part_until_killed(number, link):
        with suppress(httpx.TransportError):
            take_part(number, link, lambda: len(acknowledged) >= 40 and process.kill())

    def stored():
        return {(a.trial.participant, a.trial.position): a.values for a in Study(path).answers()}

    path, numbers = study.path, range(1, 51)
    with httpx.Client(timeout=120, trust_env=False) as http, ThreadPoolExecutor(50) as pool:
        with served(study) as (process, links):
            list(pool.map(take_part_until_killed, numbers, links))
        assert 40 <= len(acknowledged) < 150
        assert acknowledged <= set(stored())
        with served(study) as (process, links):
            list(pool.map(take_part, numbers, links, [lambda: None] * 50))
    assert stored() == {(n, p): (value(n, p),) for n in numbers for p in (1, 2, 3)}


def test_a_port_in_use_is_named(study, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = command("study", "serve", study.path, "--port", port)
    assert (outcome.code, outcome.out) == (2, "")
    assert f"Cannot listen on 127.0.0.1, port {port}" in outcome.err
