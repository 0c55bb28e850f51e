from collections import Counter

import pytest

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data import Dataset, Example, ensure_splits, read_dataset


def dataset_of(**sizes):
    return Dataset(
        tuple(
            Example(f"{split}{n}", ("a cat",), split=None if split == "none" else split)
            for split, size in sizes.items()
            for n in range(size)
        ),
        "pets",
    )


def splits(dataset):
    return {example.id: example.split for example in dataset.examples}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"none": 200}, (160, 20, 20)),
        ({"none": 3}, (1, 1, 1)),
        ({"none": 51_000}, (41_000, 5000, 5000)),
        ({"train": 100}, (80, 10, 10)),
        ({"train": 70, "val": 30}, (60, 30, 10)),
        ({"none": 70, "test": 30}, (60, 10, 30)),
        ({"train": 70, "test": 15, "none": 15}, (70, 10, 15)),
        ({"train": 5, "val": 1, "test": 2, "none": 4}, (5, 1, 2)),
    ],
)
def test_missing_splits_are_made_and_held_out_ones_kept(given, expected):
    before = dataset_of(**given)
    after = splits(ensure_splits(before, seed=0))
    sizes = Counter(after.values())
    assert (sizes["train"], sizes["val"], sizes["test"]) == expected
    assert all(after[e.id] == e.split for e in before.examples if e.split in ("val", "test"))


def test_the_seed_decides_and_the_order_does_not():
    dataset = dataset_of(none=100)
    backwards = Dataset(dataset.examples[::-1], "pets")
    assert splits(ensure_splits(dataset, 1)) == splits(ensure_splits(backwards, 1))
    assert splits(ensure_splits(dataset, 1)) != splits(ensure_splits(dataset, 2))


def test_a_lone_validation_split_is_divided_afresh():
    with pytest.warns(TellapartWarning, match="only a val split"):
        assert len(ensure_splits(dataset_of(val=50), 0).split("train")) == 40


@pytest.mark.parametrize("given", [{"none": 2}, {"val": 9, "test": 9}])
def test_too_few_images_to_divide(given):
    with pytest.raises(DataError, match="too few images"):
        ensure_splits(dataset_of(**given), 0)


def test_asking_for_a_split():
    dataset = dataset_of(val=1, train=2)
    assert dataset.split_names == ["train", "val"]
    assert dataset.split("Dev").ids == dataset.split("validation").ids == ["val0"]
    with pytest.raises(DataError, match=r"no split named 'test'\. Choose one of: train, val"):
        dataset.split("test")
    with pytest.raises(DataError, match="no splits at all"):
        dataset_of(none=1).split("tset")


def test_an_image_in_two_splits_leaves_test(save):
    rows = ["a.jpg,a cat,TEST", "a.jpg,a cat,train", "a.jpg,a tabby,test", "b.jpg,a dog,test"]
    with pytest.warns(TellapartWarning, match=r"two splits: a\.jpg \(kept in train\)\."):
        dataset = read_dataset(save("t.csv", "\n".join(["image,caption,split", *rows])))
    assert splits(dataset) == {"a.jpg": "train", "b.jpg": "test"}
    assert dataset.references["a.jpg"] == ["a cat", "a tabby"]


def test_one_file_under_two_ids_leaves_test_too(save):
    path = save("t.csv", "image_id,file,caption,split\n1,a.jpg,x,test\n2,a.jpg,y,val\n")
    with pytest.warns(TellapartWarning, match="kept in val"):
        assert splits(read_dataset(path)) == {"1": "val", "2": "val"}


def test_an_image_in_two_split_lists_leaves_test(save, tmp_path):
    save("results_20130124.token", "1.jpg#0\tA cat\n2.jpg#0\tA dog\n")
    save("test.txt", "1\n2\n")
    save("train.txt", "1\n")
    with pytest.warns(TellapartWarning, match=r"two splits: 1\.jpg"):
        assert splits(read_dataset(tmp_path)) == {"1.jpg": "train", "2.jpg": "test"}


def test_an_unknown_split_is_named(save):
    with pytest.warns(TellapartWarning, match="marked spare"):
        dataset = read_dataset(save("t.csv", "image,caption,split\na.jpg,x,spare\nb.jpg,y,dev\n"))
    assert splits(dataset) == {"a.jpg": None, "b.jpg": "val"}
