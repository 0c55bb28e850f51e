"""Whatever goes in, a well-formed value or one of our own errors comes out."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tellapart.core.errors import DataError
from tellapart.data import align_results, as_references, as_results, ensure_splits, locate_images

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")
fuzz = settings(
    derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)

KEYS = [
    *("images", "annotations", "data", "id", "image_id", "cocoid", "file_name", "filename"),
    *("filepath", "image", "name", "caption", "caption_2", "comment_number", "sentences", "raw"),
    *("tokens", "references", "prediction", "split", "train", "test", "is_rejected"),
]
VALUES = ["a.jpg", "a.jpg#0", "train/7.png", "7", "a cat", "['a', 'b']", "val", "", "\0", "\ud83d"]
leaves = st.sampled_from([None, True, 7, 7.5, float("nan"), 10**30, *VALUES])
documents = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
    max_leaves=12,
)
records = st.lists(
    st.fixed_dictionaries(
        {},
        optional=dict.fromkeys(
            ["id", "image_id", "file_name", "caption", "sentences", "split"], leaves | documents
        ),
    ),
    max_size=3,
)
near_misses = records | st.dictionaries(st.sampled_from(KEYS[:3]), records | documents)
tables = st.builds(
    lambda mark, header, rows: "\n".join(mark.join(row) for row in [header, *rows]),
    st.sampled_from(",;|\t "),
    st.lists(st.sampled_from([*KEYS[3:], "image", "caption", ""]), max_size=4),
    st.lists(st.lists(st.sampled_from([*VALUES, '"', '"a', 'b"', "#", "--"]), max_size=4)),
)


def read_both_ways(source):
    dataset = None
    with suppress(DataError):
        dataset = as_references(source)
        assert len(set(dataset.ids)) == len(dataset) > 0
        for example in dataset.examples:
            assert example.id
            assert example.captions
            assert "\n" not in "".join(example.captions).encode().decode()
        locate_images(dataset, required=False)
        ensure_splits(dataset, seed=0)
    with suppress(DataError):
        results = as_results(source)
        assert all(isinstance(text, str) for item in results.items() for text in item)
        if dataset:
            assert set(align_results(results, dataset, name="", subset=True)) <= set(dataset.ids)


@fuzz
@given(documents | near_misses)
def test_any_json(save, content):
    read_both_ways(save("fuzzed.json", json.dumps(content)))
    if not isinstance(content, str):
        read_both_ways(content)


@fuzz
@given(tables, st.sampled_from(["utf-8", "utf-16", "utf-16-be"]))
def test_any_table(save, text, encoding):
    read_both_ways(save("fuzzed.txt", text.encode(encoding, "surrogatepass")))


@fuzz
@given(st.sampled_from([b"", b"\xff\xfe", b"{", b"image,caption\n", b"a.jpg#0\t"]), st.binary())
def test_any_bytes(save, start, rest):
    read_both_ways(save("fuzzed.txt", start + rest))


@fuzz
@given(
    st.lists(st.text(' a",;|\t\né', min_size=1).filter(str.strip), min_size=1, max_size=4),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back(save, captions, mark, quoting):
    written = io.StringIO()
    rows = [(f"{n}.jpg", caption, "x") for n, caption in enumerate(captions)]
    csv.writer(written, delimiter=mark, quoting=quoting).writerows([("image", "text", "by"), *rows])
    results = as_results(save("t.csv", written.getvalue()))
    assert [text.split() for text in results.values()] == [text.split() for text in captions]
