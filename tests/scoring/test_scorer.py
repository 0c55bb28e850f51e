import json

import pytest

from tellapart.api.score import idf_table, score
from tellapart.core.errors import ConfigError, DataError, TellapartWarning
from tellapart.similar import SimilarSets
from tellapart.text.tokenizer import tokenize

REFERENCES = {
    1: ["A red mug on a desk.", "a mug of tea"],
    2: ["A blue mug on a shelf.", "a cup on a shelf"],
    3: ["A brown dog runs on grass."],
    4: ["A black dog runs on sand.", "a dog at the beach"],
}
CANDIDATES = {1: "a red mug", 2: "a mug on a shelf", 3: "a dog runs", 4: "a dog on sand"}
SETS = {1: [2, 3], 2: [1, 4], 3: [4, 1], 4: [3, 2]}


@pytest.mark.parametrize(
    "candidates",
    [
        {str(i): text for i, text in reversed(CANDIDATES.items())},
        {i: [text] for i, text in CANDIDATES.items()},
        {i: [{"caption": text}] for i, text in CANDIDATES.items()},
        {i: {"caption": text} for i, text in CANDIDATES.items()},
        [{"image_id": i, "caption": text} for i, text in CANDIDATES.items()],
        {"image_id": list(CANDIDATES), "caption": list(CANDIDATES.values())},
    ],
)
def test_one_system_in_any_shape(candidates):
    assert score(REFERENCES, candidates) == score(REFERENCES, CANDIDATES)


def test_plain_lists_and_named_systems():
    references, candidates = list(REFERENCES.values()), list(CANDIDATES.values())
    expected = score(REFERENCES, CANDIDATES)["cider"]
    assert score(references, candidates)["cider"] == expected
    assert score(references, {"a": candidates, "b": candidates[::-1]})["a"]["cider"] == expected
    assert score(REFERENCES, {1: CANDIDATES, 2: CANDIDATES})["2"]["cider"] == expected
    assert score(REFERENCES, {"predictions": CANDIDATES}).systems[0].name == "predictions"


def test_files_are_named_by_what_tells_them_apart(tmp_path):
    paths = [tmp_path / "old" / "test.json", tmp_path / "new" / "test.json"]
    for path in paths:
        path.parent.mkdir()
        path.write_text(json.dumps(CANDIDATES))
    assert score(REFERENCES, paths[0]).systems[0].name == "test"
    assert list(score(REFERENCES, list(map(str, paths)))) == ["old/test", "new/test"]
    assert list(score(REFERENCES, [paths[0]] * 2)) == ["test", "test (2)"]
    assert list(score(REFERENCES, {"x": str(paths[0]), "y": CANDIDATES})) == ["x", "y"]


def test_default_sets_are_by_cider_and_say_so():
    built, given = (
        score(REFERENCES, CANDIDATES, k=1),
        score(REFERENCES, CANDIDATES, similar=SETS, k=1),
    )
    assert built["ciderbtw"] == given["ciderbtw"] > 0
    assert "|similar:cider|k:1|" in built.signature
    assert "CIDErBtw (CIDEr sets)" in built.format()
    assert "CIDEr sets" not in given.format()


def test_whatever_moves_a_score_moves_the_signature():
    changes = [
        {},
        {"k": 1},
        {"similar": SETS | {1: [2, 4]}},
        {"btw_idf": "cider"},
        {"idf": idf_table(REFERENCES)},
        {"idf": idf_table(REFERENCES | {5: ["a mug"]})},
        {"tokenizer": "whitespace"},
        {"bootstrap": 100},
        {"bootstrap": 100, "seed": 1},
        {"references": REFERENCES | {3: ["a dog"]}},
    ]
    usual = {"references": REFERENCES, "candidates": CANDIDATES, "similar": SETS}
    assert len({score(**usual | change).signature for change in changes}) == len(changes)


def test_a_saved_table_scores_one_image_as_the_whole_set_does(tmp_path):
    idf_table(REFERENCES).save(tmp_path / "idf.json")
    whole = score(REFERENCES, CANDIDATES, similar=SETS, btw_idf="cider", per_image=True)
    for image, text in CANDIDATES.items():
        one = score(REFERENCES, {image: text}, similar=SETS, subset=True, idf=tmp_path / "idf.json")
        for key in ("cider", "ciderbtw"):
            assert one[key] == pytest.approx(whole.systems[0].per_image[str(image)][key])


def test_own_tokenizer():
    def shouted(text):
        return [word.upper() for word in tokenize(text)]

    result = score(REFERENCES, CANDIDATES, tokenizer=shouted)
    assert dict(result) == pytest.approx(dict(score(REFERENCES, CANDIDATES)))
    assert "tok:own-shouted" in result.signature
    with pytest.warns(TellapartWarning, match="made with the tokenizer ptb"):
        score(REFERENCES, CANDIDATES, tokenizer=shouted, idf=idf_table(REFERENCES))


def test_metrics_by_name_and_ciderbtw_never_alone():
    result = score(REFERENCES, CANDIDATES, metrics=["CIDErBtw", "BLEU-4", "ROUGE_L"])
    assert list(result) == ["bleu4", "rouge_l", "cider", "ciderbtw"]


def test_several_systems_on_a_subset_share_their_images():
    systems = {"all": CANDIDATES, "some": {i: CANDIDATES[i] for i in (1, 2, 3)}}
    with pytest.warns(TellapartWarning, match="the 3 images that they share"):
        result = score(REFERENCES, systems, subset=True)
    alone = score({i: REFERENCES[i] for i in (1, 2, 3)}, systems["some"])
    assert result["all"].scores == result["some"].scores == dict(alone)


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"metrics": "cyder"}, ConfigError, "no metric 'cyder'"),
        ({"metrics": []}, ConfigError, "no metric"),
        ({"k": 0}, ConfigError, "at least 1"),
        ({"k": 4}, DataError, "at least 5 images"),
        ({"k": 3, "similar": SETS}, ConfigError, "from 1 to 2"),
        ({"bootstrap": 10**9}, ConfigError, "100,000 resamples"),
        ({"btw_idf": "train"}, ConfigError, "similar or cider"),
        ({"tokenizer": "spacy"}, ConfigError, "no tokenizer 'spacy'"),
        ({"tokenizer": str.lower}, ConfigError, "list of strings"),
        ({"similar": {1: [2]}}, DataError, "no set for these images: 2, 3, 4"),
        ({"similar": SETS | {1: [9]}}, DataError, "no captions in references: 9"),
        ({"similar": SimilarSets({}, "none")}, DataError, "no set"),
    ],
)
def test_bad_options_are_explained(options, error, complaint):
    with pytest.raises(error, match=complaint):
        score(REFERENCES, CANDIDATES, **options)


@pytest.mark.filterwarnings("ignore:show_tell. the caption is empty.* for 18 images")
@pytest.mark.parametrize("name", ["tda_csgd", "updown_xe", "puret", "magic", "show_tell"])
def test_coco_outputs_get_pycocoevalcaps_scores(shared_data, name):
    coco = shared_data / "coco"
    expected = json.loads((coco / "expected.json").read_text())[name]
    del expected["scores"]["meteor"]
    files = coco / "karpathy_test.json", coco / "outputs" / f"{name}.json"
    options = {"similar": coco / "similar_test.json", "subset": name == "magic"}
    (system,) = score(*files, metrics=expected["scores"], **options).systems
    assert system.images == expected["images"]
    assert system.scores == pytest.approx(expected["scores"], abs=1e-4)
    if name != "magic":
        between = score(*files, metrics="ciderbtw", btw_idf="cider", **options)["ciderbtw"]
        assert between == pytest.approx(expected["ciderbtw_with_split_idf"], abs=1e-4)
