import pytest

from tellapart.core.errors import DataError
from tellapart.similar import SimilarSets

SETS = SimilarSets({"1": ["2", "3"], "2": ["3", "1"], "3": ["1", "2"]}, "cider")


def test_sets_survive_a_file(tmp_path):
    SETS.save(tmp_path / "sets.json")
    assert SimilarSets.load(tmp_path / "sets.json") == SETS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_authors_format_is_read(tmp_path, encoding):
    (tmp_path / "sets.json").write_text('{"3": [2, 1], "1": [2, 3], "2": [3, 1]}', encoding)
    sets = SimilarSets.load(tmp_path / "sets.json")
    assert (sets.k, sets.digest) == (2, SETS.digest)


def test_top_and_rows():
    assert SETS.top(1).rows(["3", "2", "1"]).tolist() == [[2], [0], [1]]
    assert SETS.top(1).digest != SETS.digest


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[1]", "no sets"),
        ("{", "not usable JSON"),
        ('{"1": [2], "1": [3]}', "image 1 is given twice"),
        ('{"1": []}', "image 1 has no list"),
        ('{"1": [null]}', "image 1 has no list"),
        ('{"1": [1, 2]}', "the image itself"),
        ('{"1": [2, 2]}', "twice"),
        ('{"format": "tellapart-similar", "version": 9}', "Upgrade"),
    ],
)
def test_faulty_sets_are_explained(tmp_path, content, complaint):
    (tmp_path / "sets.json").write_text(content)
    with pytest.raises(DataError, match=complaint):
        SimilarSets.load(tmp_path / "sets.json")
