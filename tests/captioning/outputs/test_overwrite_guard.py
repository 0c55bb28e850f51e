import shutil
from pathlib import Path

import pytest

from tellapart import OutputError, TellapartWarning
from tellapart.captioning.outputs.overwrite_guard import check_sidecars, check_table
from tellapart.data import Dataset, Example
from tellapart.data.stores import TextSidecars

STORED = Path(__file__).parents[2] / "stored" / "v2"
TABLE = "file_name,caption\na.png,by a person\n"


@pytest.fixture
def photos(tmp_path):
    shutil.copy(STORED / "picture.png", tmp_path / "a.png")
    return tmp_path


def checked(photos, others=(), overwrite=False):
    dataset = Dataset((Example("a.png", (), "a.png", photos / "a.png"),), str(photos))
    check_sidecars(
        TextSidecars.beside({"a.png": photos / "a.png"}, ".txt"), dataset, others, overwrite
    )


@pytest.mark.parametrize("name", ["a.caption", "a.TXT", "a.png.txt", "labels.csv", "metadata.csv"])
def test_a_new_table_hides_no_caption(name, photos):
    (photos / name).write_text(TABLE if name.endswith("csv") else "by a person")
    with pytest.raises(OutputError, match=r"would hide the captions that a\.png"):
        check_table(photos / "metadata.jsonl", [photos], {})
    check_table(photos / "metadata.jsonl", [photos], {"a.png": "by a person"})
    check_table(photos / "results.json", [photos], {})
    check_table(photos.parent / "metadata.jsonl", [photos], {})


def test_a_table_may_stand_beside_a_better_known_one_or_our_own(photos):
    (photos / "captions.csv").write_text(TABLE)
    check_table(photos / "metadata.jsonl", [photos], {})
    (photos / "captions.csv").write_text("file_name,text,tells_apart\na.png,by a model,True\n")
    check_table(photos / "dataset.json", [photos], {})


def test_sidecars_that_outrank_a_table_say_so(photos):
    (photos / "labels.csv").write_text(TABLE)
    with pytest.warns(TellapartWarning, match=r"labels\.csv, give that file"):
        checked(photos)


def test_a_sidecar_is_no_other_output_no_link_and_not_read_only(photos):
    with pytest.raises(OutputError, match="cannot also be a sidecar"):
        checked(photos, [None, photos / "a.txt"])
    (photos / "a.txt").symlink_to("notes")
    with pytest.raises(OutputError, match="is a link"):
        checked(photos)
    (photos / "a.txt").unlink()
    (photos / "a.txt").write_text("by a person")
    (photos / "a.txt").chmod(0o444)
    checked(photos)
    with pytest.raises(OutputError, match="read-only"):
        checked(photos, overwrite=True)
