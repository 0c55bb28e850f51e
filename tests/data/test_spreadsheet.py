import csv
import io

import pytest

from tellapart.data import as_results
from tellapart.data.spreadsheet import csv_text


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "\rx", "＝1"])
def test_formulas_become_text(text):
    assert list(csv.reader(io.StringIO(csv_text([[text, "b"]]), newline=""))) == [[f"'{text}", "b"]]


def test_numbers_and_plain_text_are_untouched():
    assert csv_text([[-1.5, "-2", None, "a, b"], ["a;=b"]]) == '-1.5,-2,,"a, b"\n"a;=b"\n'


def test_our_own_reader_takes_the_guard_off(save):
    captions = {"-a.jpg": "=1+1", "b.jpg": "'=x", "c.jpg": "'tis a cat"}
    assert (
        as_results(save("r.csv", csv_text([("image", "caption"), *captions.items()]))) == captions
    )
