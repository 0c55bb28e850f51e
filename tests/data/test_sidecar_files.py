import pytest

from tellapart.data import read_dataset
from tellapart.data.sidecar_files import Sidecars


@pytest.mark.parametrize("name", ["a.txt", "a.caption", "a.TXT", "a.png.txt", "a.png.caption"])
def test_a_new_sidecar_hides_none_that_is_there(name, save, tmp_path):
    images = {image: save(image) for image in ("a.png", "b.png")}
    save(name, "by a person")
    sidecars = Sidecars.beside(images, ".txt")
    assert sidecars.read() == {"a.png": "by a person"}
    assert sidecars.write(dict.fromkeys(images, "new"), overwrite=False) == 1
    assert read_dataset(tmp_path).references == {"a.png": ["by a person"], "b.png": ["new"]}
    sidecars.write({"a.png": "asked for"}, overwrite=True)
    assert read_dataset(tmp_path).references["a.png"] == ["asked for"]
    assert {file.name for file in tmp_path.iterdir()} == {*images, name, "b.txt"}


def test_another_extension_is_another_kind_of_sidecar(save):
    save("a.txt", "by a person")
    assert Sidecars.beside({"a": save("a.png")}, ".tags").read() == {}
