import json

import pytest

from tellapart import score
from tellapart.core.errors import ConfigError, DataError
from tellapart.scoring.objects import ObjectNames

OBJECTS = {1: ["dog", "frisbee", "person"], 2: ["dining table", "pizza"], 3: []}
CAPTIONS = {1: "A Puppy and two cats. The cats nap.", 2: "A pizza on a table.", 3: "A blue sky."}


def kinds(text):
    return [mention.kind for mention in ObjectNames.read(None).mentions(text)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Women, children and mice on buses", ["person", "person", "mouse", "bus"]),
        ("knives, ponies and hot-dogs", ["knife", "horse", "hot dog"]),
        ("It is hot. Dogs pant.", ["dog"]),
        ("the dog's teddy bear", ["dog", "teddy bear"]),
        ("a baby elephant by a passenger train", ["elephant", "train"]),
        ("a toilet bowl", ["toilet"]),
        ("an orange shirt, an orange and white hat", []),
        ("an orange on a plate of oranges", ["orange", "orange"]),
        ("a cathedral with a carpet", []),
    ],
)
def test_mentions(text, named):
    assert kinds(text) == named


def test_scores_and_invented_words():
    scores = score(CAPTIONS, no_references=True, objects=OBJECTS, per_image=True)
    assert (scores["chair_s"], scores["chair_i"]) == pytest.approx((100 / 3, 100 * 2 / 5))
    assert scores["object_recall"] == pytest.approx(100 * 3 / 5)
    each = scores.to_dict()["systems"][0]["per_image"]
    assert [each[image]["invented"] for image in "123"] == [["cats", "cats"], [], []]
    for style in "table", "csv", "markdown", "latex":
        assert "cats, cats" in scores.format(style, per_image=True)
    assert "synonyms:tellapart" in scores.signature


def test_an_image_also_holds_what_its_references_name():
    references = {1: ["a kitten and a dog"], 2: ["lunch"], 3: ["clouds"]}
    scores = score(references, CAPTIONS, objects=OBJECTS, metrics="chair")
    assert dict(scores) == pytest.approx({"chair_s": 0, "chair_i": 0, "object_recall": 400 / 6})


def test_instances_files_and_a_list_of_ones_own(tmp_path):
    for number, kind in (1, "toilet"), (2, "lamp"):
        instances = {
            "images": [{"id": number, "file_name": f"p{number}.jpg"}, {"id": 10 + number}],
            "categories": [{"id": 7, "name": kind}],
            "annotations": [{"image_id": number, "category_id": 7, "segmentation": [[1.5]]}],
        }
        (tmp_path / f"{number}.json").write_text(json.dumps(instances))
    (tmp_path / "names.txt").write_text("toilet, loo\r\n\r\nchair,seat\n")
    scores = score(
        {"p1.jpg": "a loo seat and a dog", "2": "Lamps.", "12": "a seat"},
        no_references=True,
        objects=[tmp_path / "1.json", tmp_path / "2.json"],
        synonyms=tmp_path / "names.txt",
    )
    assert (scores["chair_i"], scores["object_recall"]) == pytest.approx((100 / 3, 100))
    assert "synonyms:given-" in scores.signature


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"objects": {1: ["dog"]}}, DataError, "no entry for 2 of the 3 images: 2, 3"),
        ({"objects": {1: "dog"}}, DataError, "does not list each image's objects"),
        ({"objects": {"annotations": [{"caption": "a dog"}]}}, DataError, "instances file"),
        ({"objects": __file__}, DataError, "is not usable JSON"),
        ({"metrics": "chair_s"}, ConfigError, "--objects"),
        ({"synonyms": __file__}, ConfigError, "--objects"),
        ({"metrics": "cider"}, ConfigError, "cider needs references"),
    ],
)
def test_mistakes(options, error, message):
    with pytest.raises(error, match=message):
        score(CAPTIONS, no_references=True, **options)


def test_the_published_scores_of_llava(shared_data):
    folder = shared_data / "objects"
    scores = score(
        folder / "llava_7b.json",
        no_references=True,
        metrics="chair",
        objects=folder / "objects.json",
        synonyms=folder / "synonyms.txt",
    )
    assert list(scores.values()) == pytest.approx([50.0, 15.4, 77.1], abs=0.6)


def test_encoding_applies_to_the_list_of_names(tmp_path):
    (tmp_path / "names.txt").write_text("cake, gâteau\n", "cp1252")
    options = {"objects": {1: ["cake"]}, "synonyms": tmp_path / "names.txt"}
    with pytest.raises(DataError, match="--encoding"):
        score({1: "un gâteau"}, no_references=True, **options)
    scores = score({1: "un gâteau"}, no_references=True, encoding="cp1252", **options)
    assert scores["object_recall"] == 100
