import warnings

import pytest

from tellapart.core.errors import TellapartWarning
from tellapart.data import Dataset, Example, locate_images

# The names in the captions, the files on disk, and which file each name must get.
CASES = {
    "another year": ("2024/a 2024/b", "2023/a 2024/b", "- 2024/b"),
    "a year that is gone": ("2024/a 2022/b", "2023/a 2022/b", "- 2022/b"),
    "further up": ("2024/raw/a 2024/raw/b", "2023/raw/a 2024/raw/b", "- 2024/raw/b"),
    "beside the captions": ("2024/a 2024/b", "a 2024/b", "- 2024/b"),
    "a mask": ("images/a images/b", "masks/a images/b", "- images/b"),
    "a mask, by bare names": ("a b c", "masks/a masks/b masks/c b c", "- b c"),
    "a lone mask": ("a b c", "masks/a images/b images/c", "- images/b images/c"),
    "a mask of the same size": ("a b", "masks/a b", "- b"),
    "from another machine": ("/me/old/a /me/old/b", "images/a images/b", "images/a images/b"),
    "from a folder above": ("x/cats/a x/dogs/a", "cats/a dogs/a", "cats/a dogs/a"),
    "sorted into folders": ("a b c", "cats/a cats/b dogs/c", "cats/a cats/b dogs/c"),
}


@pytest.mark.parametrize(("names", "files", "right"), CASES.values(), ids=CASES)
def test_an_image_is_the_file_that_its_row_names(names, files, right, save, tmp_path):
    for file in files.split():
        save(f"{file}.png", file)
    examples = tuple(Example(name, ("a cat",), f"{name}.png") for name in names.split())
    with warnings.catch_warnings(record=True, category=TellapartWarning, action="always") as said:
        found = locate_images(Dataset(examples, "captions", tmp_path)).examples
    contents = {example.id: example.path.read_text() for example in found}
    assert [contents.get(name, "-") for name in names.split()] == right.split()
    assert [f"not found: {names.split()[0]}.png" in str(w.message) for w in said] == (
        [True] if "-" in right else []
    )


def test_ids_find_their_own_files_and_no_mask(save, tmp_path):
    for name in ("cats/7.jpg", "cats/07.jpg", "masks/8.png", "cats/9.jpg", "masks/9.png"):
        save(name, name)
    examples = tuple(Example(name, ()) for name in ("7", "07", "8.jpg", "9.jpg"))
    found = locate_images(Dataset(examples, "captions", tmp_path), required=False).examples
    contents = [example.path and example.path.read_text() for example in found]
    assert contents == ["cats/7.jpg", "cats/07.jpg", None, "cats/9.jpg"]


def test_a_missing_image_is_not_taken_from_another_split(save, tmp_path):
    save("train/1.png"), save("val/0.png")
    examples = tuple(Example(name, (), f"{name}.png", split="train") for name in "01")
    found = locate_images(Dataset(examples, "captions", tmp_path), required=False).examples
    assert [example.path for example in found] == [None, tmp_path / "train/1.png"]
