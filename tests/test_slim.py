"""The slim wheel, in a process that can import nothing which only the whole install brings."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WHOLE, SLIM = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "slim")
)
ABSENT = {
    re.match(r"[\w-]+", requirement)[0].replace("-", "_")
    for requirement in set(WHOLE["dependencies"]) - set(SLIM["dependencies"])
}
START = f"""
import sys

class Absent:
    def find_spec(name, path=None, target=None):
        if name in {ABSENT}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
import tellapart
from tellapart.cli.main import main

assert tellapart.__file__.startswith(sys.argv[1])

def code(*arguments):
    try:
        main(list(arguments))
    except SystemExit as stop:
        return stop.code
"""


@pytest.fixture(scope="module")
def slim(scenes, tmp_path_factory):
    site, home = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("home")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT / "slim"], check=True)
    (home / "data").symlink_to(scenes)

    def run(program):
        arguments = [sys.executable, "-c", START + program, site]
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(arguments, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_it_asks_for_the_same_versions_as_the_whole():
    extras = WHOLE["optional-dependencies"]
    assert set(SLIM["dependencies"]) <= set(WHOLE["dependencies"])
    assert set(extras) - set(SLIM["optional-dependencies"]) == {"lora", "dev"}
    assert "torch" in ABSENT


def test_it_scores_reports_studies_and_rewards(slim):
    done = slim("""
import json
from tellapart.data import read_dataset
from tellapart.integrations.pycocoevalcap import Cider
from tellapart.integrations.trl import DcrReward
import tellapart.web.study.server

references = read_dataset("data").references
json.dump({image: own[0] for image, own in references.items()}, open("a.json", "w"))
assert code("similar", "data", "--by=cider", "--out=sets.json") == 0
assert code("score", "data", "a.json", "--similar=sets.json") == 0
assert code("report", "data", "a.json", "--out=report.html") == 0
assert code("study", "create", "data", "a.json", "--out=study.sqlite") == 0
assert code("study", "results", "study.sqlite") == 0
assert Cider().compute_score({1: ["a mug"], 2: ["a vase"]}, {1: ["a mug"], 2: ["a"]})[0] > 0
reward = DcrReward(tellapart.idf_table(references))
assert reward(["a red mug"], references=["a red mug"], similar_references=["a vase"])[0] > 0
""")
    assert "CIDErBtw" in done.stdout


def test_what_needs_a_model_says_what_to_install(slim):
    done = slim("""
open("one.json", "w").write('{"scene-0001.png": "a mug", "scene-0002.png": "a vase"}')
for arguments in (
    "demo", "run data --out=r", "train data --out=r", "features data", "caption data",
    "similar data --out=s.json", "score data one.json --subset --judge=x",
):
    assert code(*arguments.split()) == 2, arguments
try:
    tellapart.caption("data")
except tellapart.DependencyError as error:
    print(error, file=sys.stderr)
""")
    assert done.stderr.count("`pip install .`") == 8
