import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocotools.coco import COCO

from tellapart.api.score import idf_table
from tellapart.core.errors import DataError, TellapartWarning
from tellapart.integrations import pycocoevalcap as ours

GTS = {7: ["a red mug on a desk", "a  mug"], 2: ["a dog runs on grass"], "x": ["1\xa01/2 red pies"]}
RES = {2: ["a dog runs on sand "], "x": ["red pies"], 7: ["a red mug"]}


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (ours.Bleu(4), Bleu(4)),
        (ours.Bleu(2), Bleu(2)),
        (ours.Rouge(), Rouge()),
        (ours.Cider(), Cider()),
    ],
)
def test_scorers_give_the_same_values_in_the_same_shapes(capsys, mine, theirs):
    found = mine.compute_score(GTS, RES)
    assert capsys.readouterr() == ("", "")
    for part, expected in zip(found, theirs.compute_score(GTS, RES), strict=True):
        np.testing.assert_allclose(part, expected, atol=1e-12, strict=True)
        assert isinstance(part, list) == isinstance(expected, list)
    assert mine.method() == theirs.method()


def test_cider_of_one_image():
    gts, res = {2: GTS[2]}, {2: RES[2]}
    with pytest.warns(TellapartWarning, match="only one image"):
        assert ours.Cider().compute_score(gts, res)[0] == 0
    score, _ = ours.Cider(idf=idf_table(GTS, tokenizer="whitespace")).compute_score(gts, res)
    assert score == pytest.approx(Cider().compute_score(GTS, RES)[1][1])


@pytest.mark.parametrize(
    ("res", "complaint"),
    [
        (
            {2: ["a"], "x": ["a"], "7": ["a"]},
            "res lacks the images 7, and gts lacks the images '7'",
        ),
        (RES | {2: ["a", "b"]}, "one caption an image, and has not for 2"),
        (RES | {2: [None]}, "image 2 must have a list of texts"),
        (RES | {2: "a dog"}, "image 2 must have a list of texts"),
    ],
)
def test_faults_are_named(res, complaint):
    with pytest.raises(DataError, match=complaint):
        ours.Bleu().compute_score(GTS, res)


def test_the_tokenizer_keeps_captions_with_their_images():
    captions = {1: [{"caption": "A red\r\nmug."}], 2: [{"caption": "It's (a) dog"}, "Two!"]}
    assert ours.PTBTokenizer().tokenize(captions) == {
        1: ["a red mug"],
        2: ["it 's -lrb- a -rrb- dog", "two"],
    }


def coco_of(captions):
    coco = COCO()
    rows = [(image, text) for image in (7, 2) for text in captions[image]]
    coco.dataset = {
        "images": [{"id": 7}, {"id": 2}],
        "annotations": [{"id": n, "image_id": i, "caption": c} for n, (i, c) in enumerate(rows)],
    }
    coco.createIndex()
    return coco


def test_cocoevalcap_works_without_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    evaluation = ours.COCOEvalCap(coco_of(GTS), coco_of(RES))
    with pytest.warns(TellapartWarning, match="METEOR|SPICE"):
        evaluation.evaluate()
    overall, each = Cider().compute_score(*({i: part[i] for i in (7, 2)} for part in (GTS, RES)))
    assert list(evaluation.eval) == ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr"]
    assert evaluation.eval["CIDEr"] == pytest.approx(overall)
    assert [image["CIDEr"] for image in evaluation.evalImgs] == pytest.approx(each)
    assert evaluation.imgToEval[2]["image_id"] == 2


def test_a_subclass_can_use_and_override_the_setters(monkeypatch, tmp_path):
    class Mine(ours.COCOEvalCap):
        def setEval(self, score, method):
            super().setEval(100 * score, method)

    monkeypatch.setenv("PATH", str(tmp_path))
    plain, mine = (kind(coco_of(GTS), coco_of(RES)) for kind in (ours.COCOEvalCap, Mine))
    for evaluation in plain, mine:
        with pytest.warns(TellapartWarning, match="METEOR|SPICE"):
            evaluation.evaluate()
    assert mine.eval["CIDEr"] == 100 * plain.eval["CIDEr"] > 0
    mine.setImgToEvalImgs([0.25, 0.5], {2: "", 9: ""}.keys(), "Own")
    mine.setEvalImgs()
    assert [image.get("Own") for image in mine.evalImgs] == [None, 0.25, 0.5]
    assert mine.evalImgs[2] == {"image_id": 9, "Own": 0.5}
