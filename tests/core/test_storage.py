import os
from types import SimpleNamespace

import pytest

from tellapart.core.errors import OutputError, name_some, visible
from tellapart.core.storage import check_outputs, write_text
from tellapart.data import write_results


@pytest.fixture
def captions(tmp_path):
    (tmp_path / "data").mkdir()
    path = tmp_path / "data" / "captions.json"
    path.write_text('[{"image_id": 1, "caption": "a dog"}]')
    return path


def test_an_input_is_no_output_under_any_name(captions, tmp_path):
    os.link(captions, tmp_path / "hard.json")
    (tmp_path / "linked").symlink_to(captions.parent)
    names = (captions, tmp_path / "hard.json", tmp_path / "linked/../data/captions.json")
    forms = (captions, [str(captions)], {"system": captions}, SimpleNamespace(files=[captions]))
    for name in names:
        for given in forms:
            with pytest.raises(OutputError, match="is an input"):
                check_outputs({"table": name}, [None, {"1": "a \0 dog"}, given], overwrite=True)


def test_in_an_input_folder_only_an_earlier_output_of_its_kind_is_replaced(captions):
    with pytest.raises(OutputError, match="part of the input"):
        check_outputs({"table": captions}, [captions.parent], overwrite=True)
    write_results(captions, {"1": "a dog"})
    check_outputs({"table": captions}, [captions.parent], overwrite=True)
    with pytest.raises(OutputError, match="pass --overwrite"):
        check_outputs({"table": captions}, [captions.parent], overwrite=False)
    with pytest.raises(OutputError, match="part of the input"):
        check_outputs({"similar sets": captions}, [captions.parent], overwrite=True)


def test_two_outputs_are_two_files(tmp_path):
    (tmp_path / "here").symlink_to(tmp_path)
    with pytest.raises(OutputError, match="both the table and the report"):
        check_outputs({"table": tmp_path / "x", "report": tmp_path / "here/x"}, [], overwrite=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("link", "is a link to"),
        ("dangling", "is a link to"),
        ("data/captions.json", "read-only"),
        ("data", "is a folder"),
        ("data/captions.json/deep/out.json", r"captions.json is a file, not a folder"),
        ("n" * 300, "name too long"),
    ],
)
def test_what_cannot_be_replaced_is_refused_before_and_when_writing(captions, name, cause):
    home, before = captions.parent.parent, captions.read_bytes()
    (home / "link").symlink_to(captions)
    (home / "dangling").symlink_to(home / "nowhere")
    captions.chmod(0o444)
    with pytest.raises(OutputError, match=cause):
        check_outputs({"table": home / name}, [], overwrite=True)
    with pytest.raises(OutputError, match=cause):
        write_text(home / name, "new")
    assert (home / "link").is_symlink()
    assert captions.read_bytes() == before


def test_control_characters_become_text():
    assert visible("é\x1b[2J\x9b\u202e\n\t", keep="\t") == "é\\x1b[2J\\x9b\\u202e\\n\t"
    assert name_some(["a\nb"]) == "a\\nb"
