import csv
import io
import json
import os
import shutil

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
    os.link(name, "same.html")  # a report's name must end so
    done = command(verb, *inputs, flag, "same.html", "--overwrite")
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


def systems_of(done):
    assert done.code == 0, done.err
    return {system["name"]: system for system in json.loads(done.out)["systems"]}


def test_systems_go_by_the_names_given(command, tmp_path):
    shutil.copy("good.json", "lr=3.json")
    given = ["Ours, k=5=lr=3.json", "lr=3.json", "good=bland.json", "good.json"]
    systems = systems_of(command("score", "references.json", *given, "--format", "json"))
    assert list(systems) == ["Ours, k=5", "lr=3", "good", "good (2)"]
    assert [one["scores"]["unique"] for one in systems.values()] == [4, 4, 1, 4]
    alone = command("score", "--no-references", "a=good.json", "b=bland.json", "--format", "json")
    assert list(systems_of(alone)) == ["a", "b"]
    assert "absent.json does not exist" in command("score", "references.json", "a=absent.json").err
    done = command(
        "score", "references.json", "a=good.json", "--save-idf", "good.json", "--overwrite"
    )
    assert "is an input" in done.err


def test_a_runs_seeds_are_one_system(command, tmp_path):
    (tmp_path / "run/captions").mkdir(parents=True)
    rows = [{"image_id": i, "split": "test", "captions": own} for i, own in REFERENCES.items()]
    rows.append({"image_id": 99, "split": "train", "captions": ["a kite"]})
    (tmp_path / "run/dataset.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "run/scores.json").write_text('{"systems": [{"name": "xe"}, {"name": "dcr"}]}')
    shutil.copy("sets.json", "run/similar.json")
    files = {"xe": "bland", "xe-seed-9": "bland", "xe-seed-10": "good", "dcr": "good"}
    for name, source in files.items():
        shutil.copy(f"{source}.json", f"run/captions/{name}.json")
    whole = systems_of(command("score", "run", "--format", "json"))
    assert list(whole) == ["xe", "dcr"]
    assert whole["xe"]["by_seed"]["unique"] == [1, 1, 4]
    named = ["xe=bland.json", "xe=bland.json", "xe=good.json", "dcr=good.json"]
    options = ["--similar", "sets.json", "--format", "json"]
    assert systems_of(command("score", "references.json", *named, *options)) == whole
    assert list(systems_of(command("score", "run", "good.json", "--format", "json"))) == ["good"]
    beside = systems_of(command("score", "run/dataset.jsonl", "run", "bland.json", *options))
    assert list(beside) == ["run/xe", "run/dcr", "bland"]


def test_groups_are_scored_with_the_whole_sets_idf(command, tmp_path):
    rows = [{"id": i, "gt": own, "Domain": "ab"[i > 1]} for i, own in REFERENCES.items()]
    (tmp_path / "grouped.json").write_text(json.dumps(rows))
    arguments = ["score", "grouped.json", "good.json", "bland.json", "--format"]
    each = systems_of(command(*arguments, "json", "--per-image"))
    for name, system in systems_of(command(*arguments, "json", "--by", "domain")).items():
        assert system["scores"] == each[name]["scores"]
        first, *rest = (image["cider"] for image in each[name]["per_image"].values())
        found = [group["scores"]["cider"] for group in system["groups"].values()]
        assert found == pytest.approx([first, sum(rest) / 3])
    for style in "table", "markdown", "latex":
        assert "bland (b)" in command(*arguments, style, "--by", "domain").out
    table = csv.DictReader(io.StringIO(command(*arguments, "csv", "--by", "domain").out))
    assert [(row["group"], row["images"]) for row in table][::2] == [
        ("a", "1"),
        ("b", "3"),
        ("", "4"),
    ]
    assert "Domain: 'a'" in command(*arguments, "json", "--by", "colour").err
    rows[0].pop("Domain")
    (tmp_path / "grouped.json").write_text(json.dumps(rows))
    assert "no domain, or several, for image 1" in command(*arguments, "csv", "--by", "domain").err


@pytest.mark.parametrize(
    "options",
    [["--metrics", "length,r1"], ["--judge", "a/b"], ["--images", ".", "--no-references"]],
    ids=" ".join,
)
def test_a_metric_without_its_images_is_left_out(command, options):
    files = ["good.json"] if "--no-references" in options else ["references.json", "good.json"]
    done = command("score", *files, *options, "--format", "json")
    assert "length" in systems_of(done)["good"]["scores"]
    assert "were not found" in json.loads(done.out)["skipped"]["r1"]
    assert done.err.count("were not found") == 1


@pytest.mark.parametrize(
    ("case", "arguments", "cider"),
    [
        ("shard-caption-lines", "0.tar res.json", 339.5),
        ("swift-results", "refs.json results.jsonl", 339.5),
        ("swift-results", "val.jsonl results.jsonl", 462.7),
        ("swift-results", "results.jsonl results.jsonl", 462.7),
        ("rows-without-ids", "F F --reference-field label --result-field predict", 462.7),
        ("rows-without-ids", "F F", 462.7),
        ("batch-output", "refs.json batch.jsonl", 339.5),
        ("nocaps-domains", "nocaps.json res.json --by domain", 339.5),
    ],
)
def test_other_tools_files_score_as_in_pycocoevalcap(
    command, shared_data, monkeypatch, case, arguments, cider
):
    monkeypatch.chdir(shared_data.parent / "cases" / case)
    arguments = arguments.replace("F", "generated_predictions.jsonl").split()
    (system,) = systems_of(command("score", *arguments, "--format", "json")).values()
    assert system["scores"]["cider"] == pytest.approx(cider, abs=0.05)
