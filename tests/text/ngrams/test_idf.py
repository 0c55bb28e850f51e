import json

import numpy as np
import pytest
from hypothesis import given

from tellapart.core.errors import DataError
from tellapart.text.ngrams import CiderD, IdfTable
from tests.text.ngrams.plain import documents, quick

TWO_MUGS = [[["a", "red", "mug"]], [["a", "red", "mug", "too"]], [["a", "dog"]]]


@quick
@given(documents)
def test_a_saved_table_scores_and_hashes_as_the_original(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "idf.json"
    original = IdfTable.from_documents(table)
    original.save(path)
    loaded = IdfTable.load(path)
    captions = [caption for document in table for caption in document]
    pairs = np.indices((len(captions), len(captions)))
    np.testing.assert_allclose(
        CiderD(captions, loaded).score_pairs(captions, *pairs),
        CiderD(captions, original).score_pairs(captions, *pairs),
    )
    assert loaded.digest == original.digest == IdfTable.from_documents(table[::-1]).digest


def test_the_digest_follows_the_frequencies():
    other = [*TWO_MUGS[:2], [["a", "mug"]]]
    assert IdfTable.from_documents(TWO_MUGS).digest != IdfTable.from_documents(other).digest


@pytest.mark.parametrize(
    "damage",
    [
        {"frequencies": [2]},
        {"words": None},
        {"words": ["a", "a", "red"]},
        {"documents": 0},
        {"ngrams": [{"prefix": [99], "word": [0]}] * 3},
        {"version": 2},
    ],
)
def test_a_damaged_table_is_named(tmp_path, damage):
    path = tmp_path / "idf.json"
    IdfTable.from_documents(TWO_MUGS).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(DataError, match=r"idf\.json"):
        IdfTable.load(path)
