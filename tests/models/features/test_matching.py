import base64

import numpy as np
import pytest
import torch

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data import Example
from tellapart.models.features.imported import import_features
from tellapart.models.features.store import FeatureStore, ImageFeatures

CPU = torch.device("cpu")
SHIFTED = [Example(str(n), (), f"{n + 1}.jpg") for n in range(8)]
SPLIT = [Example(name, (), name) for name in ("train/0.jpg", "val/0.jpg")]


@pytest.fixture(params=["npz", "tsv"])
def source(request, tmp_path, monkeypatch):
    """Write features under these names, each filled with its place in the list."""
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "cache"))

    def write(names):
        for place, name in enumerate(names):
            regions, path = np.full((2, 3), place, "<f4"), tmp_path / "features" / str(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if request.param == "npz":
                np.savez(path, feat=regions)
            else:
                with (path.parent / "all.tsv").open("a") as file:
                    print(
                        f"{path.name}\t9\t9\t2\tAA\t{base64.b64encode(regions).decode()}", file=file
                    )
        return tmp_path / "features"

    return write


def places(features):
    return features.batch(range(len(features))).pooled[:, 0].tolist()


@pytest.mark.parametrize(
    ("examples", "names"),
    [
        (SHIFTED, range(8)),
        (SHIFTED, range(1, 9)),
        (SHIFTED, [example.file_name for example in SHIFTED]),
        (SPLIT, ["train/0", "val/0"]),
        ([Example(s, (), "0.jpg", split=s) for s in ("train", "val")], ["train/0", "val/0"]),
    ],
)
def test_each_image_gets_its_own_features(examples, names, source):
    folder = source(names)
    for _run in range(2):
        assert places(import_features(folder, examples, CPU)) == list(range(len(examples)))


@pytest.mark.parametrize(
    ("examples", "names", "message"),
    [
        (SHIFTED, range(1, 8), r"by id, not 0 \(1.jpg\); by name, not 7 \(8.jpg\)"),
        (SHIFTED, range(9), r"one set of features by id and another by file name for 0 \(1.jpg\)"),
        (SPLIT, ["val/0"], "by name, not train/0.jpg"),
        (SPLIT[:1], ["val/0"], "by name, not train/0.jpg"),
        (SPLIT, ["0"], "by name, not train/0.jpg, val/0.jpg"),
        ([Example("0", ())], ["a/0", "b/0"], "by id, not 0"),
    ],
)
def test_a_mismatch_is_an_error_each_time(examples, names, message, source):
    folder = source(names)
    for _run in range(2):
        with pytest.raises(DataError, match=message):
            import_features(folder, examples, CPU)


def test_an_image_that_nothing_could_mean_is_named_each_time(source):
    folder = source(range(8))
    for _run in range(2):
        with pytest.warns(TellapartWarning, match="no features for 50"):
            assert len(import_features(folder, [*SHIFTED, Example("50", ())], CPU)) == 8


def test_a_model_matches_a_split_as_it_matched_the_whole(source):
    folder = source(range(1, 9))
    way = import_features(folder, SHIFTED, CPU).encoder.preprocessing["matched_by"]
    assert places(import_features(folder, SHIFTED[2:4], CPU, way)) == [2, 3]


def test_old_keys_stay_only_where_no_other_entry_could_be_under_them(source):
    folder = source(range(8))
    first = import_features(folder, SHIFTED, CPU)
    old_keys = [ascii((str(n + 1), str(n))) for n in range(8)]
    assert [key in first.keys.values() for key in old_keys] == [False] * 7 + [True]
    wrong = ImageFeatures(np.full(3, 99, np.float16), np.full((2, 3), 99, np.float16))
    FeatureStore(first.store.folder).add(old_keys[:7], [wrong] * 7)
    assert places(import_features(folder, SHIFTED, CPU)) == list(range(8))
