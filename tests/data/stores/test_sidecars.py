import os
import stat

import pytest

from tellapart import OutputError
from tellapart.data import read_dataset
from tellapart.data.stores import TextSidecars


@pytest.mark.parametrize("name", ["a.txt", "a.caption", "a.TXT", "a.png.txt", "a.png.caption"])
def test_a_new_sidecar_hides_none_that_is_there(name, save, tmp_path):
    images = {image: save(image) for image in ("a.png", "b.png")}
    save(name, "by a person")
    sidecars = TextSidecars.beside(images)
    assert sidecars.read() == {"a.png": "by a person"}
    assert sidecars.write(dict.fromkeys(images, "new"), replace=False) == 1
    assert read_dataset(tmp_path).references == {"a.png": ["by a person"], "b.png": ["new"]}
    sidecars.write({"a.png": "asked for"}, replace=True)
    assert read_dataset(tmp_path).references["a.png"] == ["asked for"]
    assert {file.name for file in tmp_path.iterdir()} == {*images, name, "b.txt"}
    sidecars.write({"a.png": ""}, replace=True)
    assert sidecars.read(["a.png"]) == {}


def test_another_extension_is_another_kind_of_sidecar(save):
    save("a.txt", "by a person")
    assert TextSidecars.beside({"a": save("a.png")}, ".tags").read() == {}


@pytest.mark.parametrize(
    ("mark", "saved_as"),
    [("", "cp1251"), ("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be")],
)
def test_an_edited_file_keeps_its_encoding_and_line_ending(mark, saved_as, save):
    file = save("a.txt", f"{mark}кружка,\r\nстол\r\n".encode(saved_as))
    TextSidecars.beside({"a": save("a.png")}, ".txt", "cp1251").add({"a": "Чай."}, in_front=False)
    assert file.read_bytes() == f"{mark}кружка,\r\nстол, Чай.\r\n".encode(saved_as)


def test_a_letter_that_the_encoding_lacks_costs_nothing(save):
    file = save("a.txt", "кружка".encode("cp1251"))
    sidecars = TextSidecars.beside({"a": save("a.png")}, ".txt", "cp1251")
    with pytest.raises(OutputError, match=r"a\.txt is in cp1251, which has no"):
        sidecars.add({"a": "A café."}, in_front=False)
    assert file.read_bytes() == "кружка".encode("cp1251")


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_an_edited_file_keeps_its_permissions_and_owner(mode, save):
    file = save("a.txt", "old")
    file.chmod(mode)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getgroups()[-1])
    os.chown(file, *owner)
    TextSidecars.beside({"a": save("a.png")}).write({"a": "new"}, replace=True)
    after = file.stat()
    assert (file.read_text(), stat.S_IMODE(after.st_mode)) == ("new\n", mode)
    assert (after.st_uid, after.st_gid) == owner


def test_another_users_file_is_written_in_place(save, monkeypatch):
    file = save("a.txt", "a longer caption")
    before = file.stat()
    monkeypatch.setattr(os, "geteuid", lambda: before.st_uid + 1)
    TextSidecars.beside({"a": save("a.png")}).write({"a": "new"}, replace=True)
    assert (file.read_text(), file.stat().st_ino) == ("new\n", before.st_ino)
