import json

import pytest

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data import Dataset, Example, align_results, as_results, match_ids, write_results


def dataset_of(files, splits=()):
    split_of = dict(zip(files, splits, strict=False))
    return Dataset(
        tuple(Example(i, ("x",), name, split=split_of.get(i)) for i, name in files.items()), "refs"
    )


COCO = dataset_of(
    {"42": "val2014/COCO_val2014_000000000042.jpg", "7": "val2014/COCO_val2014_000000000007.jpg"},
    ["test", "train"],
)


@pytest.mark.parametrize(
    "name",
    [
        *("42", "042", "42.0", "coco_42", "000000000042.jpg", "COCO_val2014_000000000042"),
        *("coco_val2014_000000000042.JPG", r"D:\coco\val2014\COCO_val2014_000000000042.jpg"),
    ],
)
def test_a_result_may_name_its_image_by_id_or_file(name):
    aligned = align_results({"7": "a dog", name: "a cat"}, COCO, name="system")
    assert list(aligned.items()) == [("42", "a cat"), ("7", "a dog")]


def test_numbers_are_all_ids_or_all_file_names():
    dataset = dataset_of({"0": "1.tif", "1": "2.tif", "2": "3.tif"})
    assert match_ids(["0", "1", "2", "3"], dataset) == {"0": "0", "1": "1", "2": "2"}
    assert match_ids(["1", "2", "3"], dataset) == {"1": "0", "2": "1", "3": "2"}
    assert match_ids(["1.tif", "0.tif"], dataset) == {"1.tif": "0"}


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["42"], "no caption for image 7. .*--split test.*--subset"),
        (["42", "7", "8", "9"], r"captions for 2 images \(8, 9\) that the references lack"),
        (["42", "8"], "no caption for image 7, and captions for image 8"),
        (["42", "7", "coco_42"], "names an image twice, in 42, coco_42"),
        (["8"], "no image in common: the first has 8, and the second 42, 7"),
    ],
)
def test_missing_extra_and_repeated_ids_are_named(ids, message):
    with pytest.raises(DataError, match=f"^system .*{message}"):
        align_results(dict.fromkeys(ids, "a cat"), COCO, name="system")


def test_subset_scores_the_images_in_both():
    assert align_results({"7": "a dog"}, COCO, name="system", subset=True) == {"7": "a dog"}
    with pytest.warns(TellapartWarning, match="image 8 that the references lack"):
        assert align_results({"7": "a", "8": "b"}, COCO, name="system", subset=True) == {"7": "a"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"image_id": 4, "caption": "a"}, {"image_id": "4", "caption": "b"}]', "than one .* 4"),
        ('{"4": "a", "5": "b", "4": "c"}', "more than one caption is given for image 4"),
        ('{"4": ["a", "b"]}', "references come first"),
        ('[{"image_id": 4, "caption": null}, {"image_id": 5, "caption": ""}]', "null for image 4"),
        ('{"4": NaN}', "null for image 4"),
    ],
)
def test_repeated_ids_and_null_captions_are_named(content, message, save):
    with pytest.raises(DataError, match=rf"results\.json: .*{message}"):
        as_results(save("results.json", content))


def test_an_empty_caption_is_a_result(save):
    assert as_results(save("r.csv", "image,caption\ncat,\ndog,a dog\n")) == {
        "cat": "",
        "dog": "a dog",
    }


def test_written_results_read_back(tmp_path):
    captions = dict.fromkeys(["42", "0", "007", "a.jpg", "٤٢", "9" * 20], "un café")
    write_results(tmp_path / "r.json", captions)
    ids = [row["image_id"] for row in json.loads((tmp_path / "r.json").read_bytes())]
    assert ids == [42, 0, "007", "a.jpg", "٤٢", "9" * 20]
    assert as_results(tmp_path / "r.json") == captions
