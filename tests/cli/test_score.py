import csv
import io
import json

import pytest

from tests.scoring.test_scorer import CANDIDATES, REFERENCES, SETS


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {
        "references": REFERENCES,
        "good": CANDIDATES,
        "bland": dict.fromkeys(CANDIDATES, "a dog"),
        "one": {1: CANDIDATES[1]},
        "sets": SETS,
    }
    for name, content in contents.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))


def test_json_has_the_documented_shape(command):
    done = command("score", "references.json", "good.json", "--format", "json")
    assert (done.code, done.err) == (0, "")
    content = json.loads(done.out)
    assert list(content) == ["signature", "systems"]
    (system,) = content["systems"]
    assert list(system) == ["name", "images", "scores"]
    assert (system["name"], system["images"], system["scores"]["unique"]) == ("good", 4, 4)


@pytest.mark.parametrize("style", ["table", "json", "csv", "markdown", "latex"])
def test_every_format_has_both_systems_and_the_signature(command, style):
    systems = ["good.json", "bland.json"]
    out = command(
        "score", "references.json", *systems, "--similar", "sets.json", "--format", style
    ).out
    assert all(part in out for part in ("good", "bland", "similar:given|k:2", "bootstrap:1000"))
    each = command("score", "references.json", *systems, "--per-image", "--format", style).out
    assert all(part in text for text in (out, each) for part in ("x100", "CIDEr-D"))


def test_without_references_every_path_is_a_system(command):
    done = command("score", "--no-references", "good.json", "bland.json", "--format", "json")
    assert (done.code, done.err.count("warning")) == (0, 0)
    good, bland = json.loads(done.out)["systems"]
    assert list(good["scores"]) == ["unique", "vocabulary", "length", "repetition", "dangling"]
    assert (good["name"], bland["name"], "length" in bland["p_values"]) == ("good", "bland", True)


def test_fields_are_read_by_the_names_given(command, tmp_path):
    rows = "sku;gold;mine\n1;une tasse cassée;une tasse cassée\n2;un chien court;un chat\n"
    (tmp_path / "both.csv").write_bytes(rows.encode("mac_roman"))
    fields = ["--id-field", "sku", "--reference-field", "gold", "--result-field", "mine"]
    options = ["both.csv", "both.csv", *fields, "--encoding", "mac_roman"]
    done = command("score", *options, "--format", "json", "--save-idf", "idf.json")
    assert json.loads(done.out)["systems"][0]["scores"]["rouge_l"] == pytest.approx(69.3, abs=0.1)
    assert "--encoding" not in done.err
    assert command("report", *options, "--out", "report.html").code == 0


@pytest.mark.parametrize(("verb", "flag"), [("score", "--save-idf"), ("report", "--out")])
@pytest.mark.parametrize("name", ["references.json", "good.json", "sets.json"])
def test_no_output_replaces_an_input(command, tmp_path, verb, flag, name):
    before = (tmp_path / name).read_bytes()
    inputs = ["references.json", "good.json", "--similar", "sets.json"]
    done = command(verb, *inputs, flag, name, "--overwrite")
    assert (done.code, "is an input" in done.err) == (2, True)
    assert (tmp_path / name).read_bytes() == before


def test_save_an_idf_table_and_score_one_image_with_it(command):
    options = ["--metrics", "cider", "--format", "csv"]
    whole = command("score", "references.json", "good.json", *options, "--per-image").out
    assert command("score", "references.json", "--save-idf", "idf.json").code == 0
    one = command("score", "references.json", "one.json", "--subset", "--idf", "idf.json", *options)
    first, only = (next(csv.DictReader(io.StringIO(out))) for out in (whole, one.out))
    assert first["image_id"] == "1"
    assert float(only["cider"]) == pytest.approx(float(first["cider"]))

    again = command("score", "references.json", "--save-idf", "idf.json")
    assert again.code == 2
    assert "--overwrite" in again.err


def test_warnings_go_to_standard_error(command):
    done = command("score", "references.json", "one.json", "--subset", "--format", "json")
    assert done.code == 0
    assert "warning: CIDEr is undefined" in done.err
    assert "cider" in json.loads(done.out)["skipped"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Give references and captions to score"),
        (["absent.json"], "absent.json"),
        (["one.json"], "one.json has no caption for 3 images (2, 3, 4)"),
        (["good.json", "--similar", "good.json"], "good.json: image 1 has no list"),
        (["good.json", "--idf", "good.json"], "not a tellapart-idf file"),
    ],
)
def test_mistakes_exit_2(command, arguments, complaint):
    done = command("score", "references.json", *arguments)
    assert (done.code, done.out) == (2, "")
    assert complaint in done.err
