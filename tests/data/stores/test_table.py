import csv
import io
import json
import random

import pytest

from tellapart import DataError
from tellapart.captioning.context import context_by_image
from tellapart.data import Dataset, Example, Reading
from tellapart.data.stores import Table, TableColumn

PHOTOS = Dataset(tuple(Example(n, (), n) for n in ("red mug.jpg", "b.jpg", "3.jpg")), "photos")
CAPTIONS = {"red mug.jpg": 'A mug, "red"; café.', "b.jpg": "=A vase.", "3.jpg": "A bowl."}


@pytest.fixture
def filled(save):
    def fill(text, column=None, saved_as="utf-8", name="in.csv", **reading):
        file = save(name, text.encode(saved_as))
        TableColumn(file, PHOTOS, column, Reading(**reading)).write(CAPTIONS, replace=False)
        return file.read_bytes().decode(saved_as)

    return fill


def test_a_shops_export_changes_only_in_its_empty_captions(filled):
    head = "Products;;;\r\nSKU;Description;Image Src;Image Alt Text\r\n"
    head += '"007";"Two\nlines";b.jpg;Mine\r\n\r\n'
    url = "https://shop.example/files/red%20mug.jpg?v=1"
    assert filled(f"{head}=1+1;1,50;{url};\r\n9;;;") == (
        f'{head}=1+1;1,50;{url};"A mug, ""red""; café."\r\n9;;;'
    )


def test_a_missing_column_is_added_and_a_caption_is_no_formula(filled):
    text = filled("file,price\nb.jpg,2\ngone.jpg,3\n")
    assert text == "file,price,caption\nb.jpg,2,'=A vase.\ngone.jpg,3,\n"
    assert filled("file\n3.jpg\n", "Alt") == "file,Alt\n3.jpg,A bowl.\n"


@pytest.mark.parametrize(
    ("saved_as", "given"), [("utf-8-sig", None), ("utf-16", None), ("cp1250", "cp1250")]
)
def test_what_excel_saved_keeps_its_encoding(filled, saved_as, given):
    text = filled("image\tŁódź\tcaption\n3.jpg\tż\t\n", saved_as=saved_as, encoding=given)
    assert text == "image\tŁódź\tcaption\n3.jpg\tż\tA bowl.\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("front,back\nb.jpg,3.jpg\n", "--id-field 'front' or --id-field 'back'"),
        ("file,alt,caption\nb.jpg,,\n", "--column 'alt' or --column 'caption'"),
        ("stock,caption\n3,\n", "No column .* names an image"),
        ("b.jpg,1\n3.jpg,2\n", "has no header"),
        ('file,note\nb.jpg,"open\n', "line 2: a quotation mark is not closed"),
        ("file,a,b\nb.jpg,1,2,3\n", "4 cells for 3"),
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


def test_other_cells_keep_their_quotes_and_a_caption_is_quoted_like_ours(filled):
    head = '"file","sku","alt"\n'
    assert filled(f'{head}"3.jpg","007",""\n') == f'{head}"3.jpg","007",A bowl.\n'
    # A program that splits at commas must not find a formula.
    assert '\t"A mug, ""red' in filled("file\talt\nred mug.jpg\t\n")


def test_a_description_may_be_long_and_name_pictures(filled):
    body = '"' + "<tr><td>1</td></tr>\n" * 500 + 'https://shop.example/size.jpg\n</p>"'
    head = "Handle,Title,Body (HTML),Vendor,Image Src,Image Alt Text,Variant Image\n"
    row = f"bowl,Bowl,{body},Acme,https://shop.example/files/3.jpg,{{}},b.jpg\n"
    assert filled(head + row.format("")) == head + row.format("A bowl.")


def test_a_products_number_is_not_a_pictures(filled):
    with pytest.raises(DataError, match="No column"):
        filled("ID,Name,Images\n3,Vase,https://shop.example/vase.jpg\n")


def test_an_edit_is_seen_and_another_products_text_stays(save):
    file = save("shop.csv", "image,alt\nb.jpg,Vase\nb.jpg,Urn\n")
    column = TableColumn(file, PHOTOS)
    assert column.read() == {"b.jpg": "Vase"}
    save("shop.csv", "image,alt\n3.jpg,Bowl\nb.jpg,Jug\nb.jpg,Urn\n")
    assert column.read(["b.jpg"]) == {"b.jpg": "Jug"}
    column.write({"b.jpg": "Pot", "3.jpg": ""}, replace=True)
    assert file.read_text() == "image,alt\n3.jpg,\nb.jpg,Pot\nb.jpg,Urn\n"


def test_shopifys_alt_text_keeps_within_its_limit(save):
    column = TableColumn(save("shop.csv", "Image Src,Image Alt Text\nb.jpg,\n"), PHOTOS)
    column.write({"b.jpg": "A tall vase. " * 50}, replace=False)
    assert column.read() == {"b.jpg": ("A tall vase. " * 39).strip()}


def test_json_is_edited_too(filled):
    rows = [{"image_id": 3, "caption": ""}, {"image_id": "b.jpg", "caption": "Mine", "n": 1}]
    after = [rows[0] | {"caption": "A bowl."}, rows[1]]
    assert json.loads(filled(json.dumps(rows), name="t.json")) == after
    lines = filled("".join(json.dumps(row) + "\n" for row in rows), name="t.jsonl")
    assert list(map(json.loads, lines.splitlines())) == after


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "File,brand,size.eu,\nb.jpg,Acme Ltd,42,\n3.jpg,,,\n"),
        ("t.json", {"b.jpg": {"brand": "Acme Ltd", "size": {"eu": 42}}, "3.jpg": {}}),
        ("t.json", [{"id": "b.jpg", "brand": "Acme Ltd", "size": {"eu": 42}}, {"id": "3.jpg"}]),
    ],
)
def test_context_comes_from_any_layout(name, content, save):
    table = Table.read(save(name, content), PHOTOS, Reading())
    known = context_by_image(table, ["brand", "size.eu"])
    assert known == {"b.jpg": {"brand: Acme Ltd; size.eu: 42"}}


@pytest.mark.parametrize(
    "text", ["file,note,\nb.jpg,Tall,\n", "b.jpg,Tall\n", "file,sku,Name\nb.jpg,7,Tall"]
)
def test_context_is_the_only_other_column_or_the_name(text, save):
    assert context_by_image(Table.read(save("t.csv", text), PHOTOS, Reading()), ()) == {
        "b.jpg": {"Tall"}
    }
