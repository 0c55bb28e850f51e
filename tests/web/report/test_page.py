import json

import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from tellapart.api.report import make_report
from tellapart.api.score import score
from tellapart.core.errors import TellapartWarning
from tellapart.data import locate_images, read_dataset
from tellapart.scoring.appraisal import appraise
from tellapart.scoring.comparison import Comparison
from tellapart.similar import SimilarSets
from tellapart.text.tokenizer import tokenize
from tellapart.web.report.page import write_caption_report, write_report
from tests.web.report.material import gallery_data, make_material


@pytest.fixture
def material(tmp_path):
    return make_material(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report.html"


def words(text):
    return " ".join(tokenize(text))


def test_each_captions_ciderbtw_is_pycocoevalcaps(material, out, command):
    outcome = command("report", *material.arguments, "--out", out)
    assert (outcome.code, outcome.out) == (0, "")
    data = gallery_data(out)
    images = {image["name"]: image for image in data["images"]}
    shown = [[data["images"][place]["name"] for place in members] for members in data["sets"]]
    assert {target: others for target, *others in shown} == material.neighbours
    rivals = {
        name: [words(text) for other in others for text in material.references[other]]
        for name, others in material.neighbours.items()
    }
    for place, captions in enumerate(material.systems.values()):
        _, expected = Cider().compute_score(rivals, {i: [words(captions[i])] for i in rivals})
        assert [images[i]["captions"][place] for i in rivals] == [captions[i] for i in rivals]
        found = [images[i]["between"][place] for i in rivals]
        assert found == pytest.approx(100 * expected, abs=0.006)


def test_the_page_holds_the_scores_and_says_when_it_shows_a_sample(material, out):
    scores = make_report(material.data, material.results[:1], out, metrics="bleu", sample=3)
    html = out.read_text(encoding="utf-8")
    low, high = scores.systems[0].intervals["cider"]
    assert f"<b>{scores['cider']:.1f}</b> <small>[{low:.1f}, {high:.1f}]" in html
    assert scores.signature in html
    assert "CIDErBtw (CIDEr sets)" in html
    assert "random sample: 3 of 14 sets" in " ".join(html.split())
    assert len(gallery_data(out)["sets"]) == 3


def test_without_images_it_shows_the_text(material, out):
    make_report(material.references, material.systems, out)
    assert "14 pictures are missing" in out.read_text(encoding="utf-8")
    assert len(gallery_data(out)["sets"]) == 14


def test_the_folder_of_the_images_stays_off_the_page(material, out, tmp_path):
    rows = [
        {"image_id": name, "file_name": str(material.data / name), "captions": own}
        for name, own in material.references.items()
    ]
    (tmp_path / "dataset.json").write_text(json.dumps(rows))
    make_report(tmp_path / "dataset.json", material.systems, out)
    assert {image["name"] for image in gallery_data(out)["images"]} == set(material.references)
    assert tmp_path.name not in out.read_text(encoding="utf-8")


def test_a_look_alike_that_no_system_captioned_is_still_shown(material, out):
    some = {i: caption for i, caption in material.systems["bland"].items() if i != "red-dog.jpg"}
    make_report(material.data, {"bland": some}, out, similar=material.similar, subset=True)
    data = gallery_data(out)
    [bare] = [image for image in data["images"] if image["name"] == "red-dog.jpg"]
    assert (len(data["sets"]), bare["captions"], bare["between"]) == (13, [None], [None])


def test_results_that_cover_one_split_need_not_name_it(material, out, tmp_path):
    rows = [
        {"filename": i, "split": "test" if "dog" in i else "train", "sentences": [{"raw": own[1]}]}
        for i, own in material.references.items()
    ]
    (tmp_path / "karpathy.json").write_text(json.dumps({"images": rows}))
    dogs = {i: caption for i, caption in material.systems["bland"].items() if "dog" in i}
    assert make_report(tmp_path / "karpathy.json", dogs, out).systems[0].images == 7


def test_a_run_adds_curves_and_notes_and_needs_no_scores_for_each_image(material, out):
    dataset = locate_images(read_dataset(material.data))
    similar = SimilarSets(material.neighbours, "vsepp")
    scores = score(dataset, material.systems, similar=similar)
    curves = {"bland": [{"stage": "xe", "step": 5, "loss": 2.0, "cider": 9.0, "ciderbtw": 4.0}]}
    appraisal = appraise(Comparison(dataset, material.systems, similar), scores)
    write_report(out, appraisal, curves=curves, notes=["<drawn>"])
    html = out.read_text(encoding="utf-8")
    assert "Validation CIDErBtw" in html
    assert "&lt;drawn&gt;" in html
    between = [image["between"][0] for image in gallery_data(out)["images"]]
    assert np.mean(between) == pytest.approx(scores["bland"]["ciderbtw"], abs=0.006)


def test_a_caption_report_has_no_scores(material, out):
    captions = material.systems["bland"] | {"gone\udcff.jpg": "a cat"}
    with pytest.warns(TellapartWarning, match="gone"):
        write_caption_report(out, {i: material.data / i for i in captions}, captions, None)
    assert 'id="scores"' not in out.read_text(encoding="utf-8")
    assert {i["name"]: i["captions"][0] for i in gallery_data(out)["images"]} == captions


def test_a_file_is_replaced_only_when_asked(material, out, command):
    out.write_text("mine")
    assert command("report", *material.arguments, "--out", out).code == 2
    assert out.read_text() == "mine"
    assert command("report", *material.arguments, "--out", out, "--overwrite").code == 0
    assert gallery_data(out)["systems"] == list(material.systems)
