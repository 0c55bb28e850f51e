import csv
import io
import random

import pytest

from tellapart import DataError, TellapartWarning
from tellapart.captioning.outputs.fill_table import OwnTable
from tellapart.data import Dataset, Example, Reading

PHOTOS = Dataset(tuple(Example(n, (), n) for n in ("red mug.jpg", "b.jpg", "3.jpg")), "photos")
CAPTIONS = {"red mug.jpg": 'A mug, "red"; café.', "b.jpg": "=A vase.", "3.jpg": "A bowl."}


@pytest.fixture
def filled(tmp_path):
    def fill(text, column=None, saved_as="utf-8", **reading):
        (tmp_path / "in.csv").write_bytes(text.encode(saved_as))
        table = OwnTable.read(tmp_path / "in.csv", PHOTOS, column, Reading(**reading))
        table.write(tmp_path / "out.csv", CAPTIONS)
        return (tmp_path / "out.csv").read_bytes().decode()

    return fill


def test_a_shops_export_changes_only_in_its_empty_captions(filled):
    head = "Products;;;\r\nSKU;Description;Image Src;Image Alt Text\r\n"
    head += '"007";"Two\nlines";b.jpg;Mine\r\n\r\n'
    url = "https://shop.example/files/red%20mug.jpg?v=1"
    assert filled(f"{head}=1+1;1,50;{url};\r\n9;;;") == (
        f'{head}=1+1;1,50;{url};"A mug, ""red""; café."\r\n9;;;'
    )


def test_a_missing_column_is_added_and_a_caption_is_no_formula(filled):
    with pytest.warns(TellapartWarning, match=r"not there.*gone\.jpg"):
        text = filled("file,price\nb.jpg,2\ngone.jpg,3\n")
    assert text == "file,price,caption\nb.jpg,2,'=A vase.\ngone.jpg,3,\n"
    assert filled("file\n3.jpg\n", "Alt") == "file,Alt\n3.jpg,A bowl.\n"


@pytest.mark.parametrize(
    ("saved_as", "given"), [("utf-8-sig", None), ("utf-16", None), ("cp1250", "cp1250")]
)
def test_what_excel_saved_comes_back_as_utf_8_that_it_can_open(filled, saved_as, given):
    text = filled("image\tŁódź\tcaption\n3.jpg\tż\t\n", saved_as=saved_as, encoding=given)
    assert text == "\ufeffimage\tŁódź\tcaption\n3.jpg\tż\tA bowl.\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("front,back\nb.jpg,3.jpg\n", "--id-field 'front' or --id-field 'back'"),
        ("file,alt,caption\nb.jpg,,\n", "--column 'alt' or --column 'caption'"),
        ("stock,caption\n3,\n", "No column .* names an image"),
        ("b.jpg,1\n3.jpg,2\n", "has no header"),
        ('file,note\nb.jpg,"open\n', "No column|not closed"),
        ("", "is empty"),
    ],
)
def test_what_is_unclear_is_asked(filled, text, message):
    with pytest.raises(DataError, match=message):
        filled(text)


def test_a_named_column_of_stems_matches(filled):
    assert filled("sku,back\n3,b.jpg\n", id_field="SKU") == "sku,back,caption\n3,b.jpg,A bowl.\n"


@pytest.mark.parametrize("seed", range(20))
def test_every_other_cell_stays(filled, seed):
    chance = random.Random(seed)
    separator, ending = chance.choice(",;\t|"), chance.choice(["\n", "\r\n"])

    def junk():
        return "".join(chance.choices('ab ,;|\t"\n=é', k=chance.randrange(6)))

    rows = [["a", "file", "caption", "z"]]
    rows += [[junk(), "3.jpg", chance.choice(["", "Mine."]), junk()] for _ in range(5)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    found = csv.reader(io.StringIO(filled(text.getvalue()), newline=""), delimiter=separator)
    assert list(found) == [[a, file, old or "A bowl.", z] for a, file, old, z in rows]
