import random
from pathlib import Path

import pytest

from tellapart import DataError
from tellapart.data import Dataset, Example, match_ids

WP, SHOP = "https://a.example/wp-content/uploads", "//cdn.example/s/files/1/77/files"
# A file's names, the folder that was given, its pictures, and the picture that each name means.
CASES = {
    "a missing product": ("sofa/f mug/f", "shoot", "mug/f", "- mug/f"),
    "only the missing one": ("sofa/f", "shoot", "mug/f", "-"),
    "only its URL": (f"{WP}/sofa/f", "shoot", "mug/f", "-"),
    "one product's folder": ("sofa/f mug/b", "mug", "f b", "- b"),
    "and none of its rows": ("sofa/f chair/s", "mug", "f", "- -"),
    "a folder further up": ("sofa/img/f mug/img/b", "x", "mug/img/f mug/img/b", "- mug/img/b"),
    "another month": (f"{WP}/23/05/a {WP}/21/02/a", "x", "23/05/a", "23/05/a -"),
    "another year": (f"{WP}/21/05/a {WP}/23/05/b", "23", "05/a 05/b", "- 05/b"),
    "only other months": (f"{WP}/21/02/a {WP}/22/03/b", "23/05", "a b", "- -"),
    "uploads in one folder": (f"{WP}/21/02/a {WP}/22/03/b", "shoot", "a b", "a b"),
    "two uploads of one name": (f"{WP}/21/02/a {WP}/22/03/a {WP}/22/03/b", "x", "a b", "- - b"),
    "a shop's, sorted here": (f"{SHOP}/a {SHOP}/b", "x", "mugs/a sofas/b", "mugs/a sofas/b"),
    "another machine's": ("/old/x/mug/f /old/x/sofa/f", "y", "mug/f sofa/f", "mug/f sofa/f"),
    "from the folder above": ("shoot/a", "shoot", "a sub/a", "a"),
    "bare": ("a b", "x", "a mug/b sofa/a", "a mug/b"),
    "another split": ("train/0", "test", "0", "-"),
}


def folder_of(root, files):
    return Dataset(tuple(Example(f, (), f, Path("/home", root, f)) for f in files), root)


@pytest.mark.parametrize(("names", "root", "files", "right"), CASES.values(), ids=CASES)
def test_which_name_means_which_picture(names, root, files, right):
    names, files = ([f"{name}.jpg" for name in text.split()] for text in (names, files))
    ids = match_ids(names, folder_of(root, files))
    assert [ids.get(name, "-").removesuffix(".jpg") for name in names] == right.split()


@pytest.mark.parametrize(
    "cell",
    [
        *(f"{WP}/a%20b.jpg?v=1&x=c.jpg", f"{WP}/a b.jpg#top", r"C:\old\A B.JPG", "a b.png", "a b"),
        *(f"{WP}/a%20b.jpg, {WP}/c.jpg", f"{WP}/a%20b.jpg?v=1|{WP}/c.jpg", "a b.jpg, c.jpg"),
    ],
)
def test_a_name_is_a_path_or_a_url_and_of_several_the_first(cell):
    assert match_ids([cell], folder_of("shoot", ["a b.jpg", "c.jpg"])) == {cell: "a b.jpg"}


@pytest.mark.parametrize("name", ["front.jpg", "front", f"{SHOP}/front.jpg?v=2"])
def test_a_name_that_could_mean_two_pictures_is_an_error(name):
    with pytest.raises(DataError, match=r"several pictures: mug/front\.jpg, sofa/front\.jpg"):
        match_ids([name], folder_of("shoot", ["mug/front.jpg", "sofa/front.jpg"]))


def test_a_picture_that_is_named_is_not_also_a_missing_one():
    assert match_ids(["a.png", "x/a.jpg"], folder_of("x", ["a.jpg"])) == {"x/a.jpg": "a.jpg"}


def test_results_and_references_may_each_have_their_own_prefix():
    files = ["/data/mug/1.jpg", "/data/sofa/1.jpg", "/data/sofa/2.jpg"]
    references = Dataset(tuple(Example(file, ("x",), file) for file in files), "references")
    names = ["out/mug/1.jpg", "out/sofa/1.jpg", "out/mug/2.jpg"]
    assert match_ids(names, references) == dict(zip(names[:2], files[:2], strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_in_any_tree_a_name_gets_its_own_picture_or_none(seed):
    chance = random.Random(seed)
    folders = ["mug", "sofa", "2021", "2023"]

    def path():
        return "/".join([*chance.choices(folders, k=chance.randint(1, 3)), chance.choice("ab")])

    listed = sorted({f"{path()}.jpg" for _ in range(30)})
    present = chance.sample(listed, len(listed) // 2)
    prefix = chance.choice([f"{WP}/", "/mnt/old/", "shoot/"])
    ids = match_ids([prefix + name for name in listed], folder_of("shoot", present))
    assert ids == {prefix + name: name for name in present}
