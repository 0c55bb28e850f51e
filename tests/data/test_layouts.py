import codecs
import json
import re
import unicodedata

import numpy as np
import pytest

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data import Reading, as_references, as_results, read_dataset
from tellapart.data.files import MAX_FILE_BYTES

CAPTIONS = {
    "a.jpg": ["A café, at night.", '"Stop" says the sign'],
    "b.jpg": ["A dog’s ball; it is red", "Two dogs run"],
}
ROWS = [(name, caption) for name, captions in CAPTIONS.items() for caption in captions]


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def lines(template, header=""):
    rows = enumerate(ROWS)
    return header + "".join(
        template.format(n=n, name=name, text=text, quoted=quoted(text)) + "\n"
        for n, (name, text) in rows
    )


def dumped(content):
    return json.dumps(content, ensure_ascii=False, indent=1)


LAYOUTS = {
    "coco": dumped({"annotations": [{"image_id": n, "caption": c} for n, c in ROWS]}),
    "karpathy": dumped(
        {
            "images": [
                {"filename": name, "sentences": [{"raw": c, "tokens": ["x"]} for c in captions]}
                for name, captions in CAPTIONS.items()
            ]
        }
    ),
    "blip": dumped([{"image": n, "caption": c} for n, c in CAPTIONS.items()]),
    "flat": dumped([{"image_id": n, "caption": c} for n, c in ROWS]),
    "numbered rows": dumped([{"id": i, "image": n, "text": c} for i, (n, c) in enumerate(ROWS)]),
    "pairs": dumped(ROWS),
    "dict": dumped(CAPTIONS),
    "pycocoevalcap": dumped({n: [{"caption": c} for c in cs] for n, cs in CAPTIONS.items()}),
    "columns": dumped({"image": [n for n, _ in ROWS], "caption": [c for _, c in ROWS]}),
    "textcaps": dumped(
        {
            "data": [
                {"image_id": n, "caption_str": c, "reference_strs": CAPTIONS[n]} for n, c in ROWS
            ]
        }
    ),
    "json lines": "".join(
        json.dumps({"file_name": n, "text": c}, ensure_ascii=False) + "\n" for n, c in ROWS
    ),
    "token": lines("{name}#{n}\t{text}"),
    "token with spaces": lines("{name} {text}"),
    "token from a spreadsheet": lines('"{name}#{n}";{quoted};checked'),
    "csv": lines("{name},{quoted}", "image,caption\n"),
    "csv without quoting": lines("{name},{text}", "image,caption\n"),
    "csv without a header": lines("{name},{quoted}"),
    "csv with a title": lines("{name},{quoted},", "Image, captions of May,\n\nimage,caption,\n"),
    "csv with a title and no header": lines("{name},{quoted}", "Captions of May,\n"),
    "csv with another word for image": lines("{name},{quoted}", "Bild,caption\n"),
    "csv joined": "image,caption\n".join(lines("{name},{quoted}").splitlines(keepends=True)),
    "other spellings": lines("{quoted}, {name} ", " Caption Text , FILE-NAME\n"),
    "tsv": lines("{name}\t{text}", "image\tcaption\n"),
    "tsv with captions first": lines("{text}\t{name}"),
    "semicolons": lines("{name};{quoted}", "sep=;\nimage;caption\n"),
    "flickr30k": lines("{name}| {n}| {text}", "image_name| comment_number| comment\n"),
    "markdown": lines("| {name} | {text} |", "| image | caption |\n|---|:--|\n"),
    "wide": "image,caption_1,caption_2,caption_3\n"
    + "".join(f"{n},{quoted(a)},{quoted(b)},\n" for n, (a, b) in CAPTIONS.items()),
    "pandas lists": "image,captions\n"
    + "".join(f"{n},{quoted(repr(c))}\n" for n, c in CAPTIONS.items()),
}
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "no-break space": lambda text: text.replace("dogs run", "dogs\xa0run").encode(),
    "fenced": lambda text: f"```\n{text}\n```\n".encode(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_the_same_however_it_was_saved(layout, save):
    for way, saved in SAVED.items():
        assert read_dataset(save("file", saved(LAYOUTS[layout]))).references == CAPTIONS, way
    western = save("file", LAYOUTS[layout].encode("cp1252"))
    with pytest.raises(DataError, match=r"line \d+ is not UTF-8: .*\\xe9.*--encoding cp1252"):
        read_dataset(western)
    assert read_dataset(western, Reading(encoding="cp1252")).references == CAPTIONS
    unmarked = save("file", LAYOUTS[layout].encode("utf-16-le"))
    assert read_dataset(unmarked, Reading(encoding="utf-16-le")).references == CAPTIONS


@pytest.mark.parametrize(
    "given",
    [
        [{"image_id": 42, "caption": "a mug"}],
        [{"image_id": "42", "caption": " a\r\nmug "}],
        [{"Image ID": 42.0, "Caption": ["a mug"]}],
        [{"image_id": np.int64(42), "caption": np.str_("a mug")}],
        [(np.array(42), "a mug")],
        {42: "a mug"},
        {" 42": ("a mug",)},
        {42: [{"caption": "a mug"}]},
        {42: {"caption": "a mug"}},
        {"image_id": 42, "caption": "a mug"},
    ],
)
def test_objects_serve_as_references_and_as_results(given):
    assert as_references(given).references == {"42": ["a mug"]}
    assert as_results(given) == {"42": "a mug"}


def test_plain_lists_go_by_position():
    references = as_references([["a cat", "a kitten"], ["a dog", "a puppy"]]).references
    assert references == {"0": ["a cat", "a kitten"], "1": ["a dog", "a puppy"]}
    assert as_results(["a cat", "a dog"]) == {"0": "a cat", "1": "a dog"}


@pytest.mark.parametrize("header", ["caption,prediction", "references,caption", "gt,pred"])
def test_a_file_with_references_and_predictions_gives_each_its_own(header, save):
    path = save("both.csv", f"image_id,{header}\n42.0,by a person,by a model\n")
    assert as_references(path).references == {"42": ["by a person"]}
    assert as_results(path) == {"42": "by a model"}


def test_a_plain_id_names_a_reference_but_not_a_result_that_has_a_file():
    rows = [{"id": 7, "image": "a.jpg", "caption": "a cat"}]
    assert as_references(rows).ids == ["7"]
    assert as_results(rows) == {"a.jpg": "a cat"}


def test_karpathy_ids_paths_and_restval():
    image = {"imgid": 0, "cocoid": 9, "filepath": "val2014", "filename": "x.jpg"}
    image |= {"split": "restval", "sentences": [{"tokens": ["a", "cat"]}]}
    (example,) = as_references({"images": [image]}).examples
    assert (example.id, example.file_name, example.split) == ("9", "val2014/x.jpg", "train")
    assert example.captions == ("a cat",)


def test_vizwiz_leaves_out_spam_and_stock_sentences():
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
        "annotations": [
            {"image_id": 1, "caption": "a can", "is_rejected": False, "is_precanned": False},
            {"image_id": 1, "caption": "asdf", "is_rejected": True, "is_precanned": False},
            {"image_id": 2, "caption": "Too blurred", "is_rejected": False, "is_precanned": True},
        ],
    }
    with pytest.warns(TellapartWarning, match="no captions.*: 2"):
        assert as_references(content).references == {"1": ["a can"]}


def test_an_image_info_file_lists_images_but_is_no_reference(save):
    path = save("info.json", {"images": [{"id": 5, "file_name": "e.jpg"}], "licenses": []})
    (example,) = read_dataset(path).examples
    assert (example.id, example.file_name, example.captions) == ("5", "e.jpg", ())
    with pytest.raises(DataError, match="no captions to score against"):
        as_references(path)


def test_null_references_are_named_and_empty_ones_count_only_in_scoring(save):
    path = save("refs.json", {"1": ["a cat", None], "2": ["a dog", ""]})
    with pytest.warns(TellapartWarning, match=r"null captions of these images: 1\."):
        assert as_references(path).references == {"1": ["a cat"], "2": ["a dog", ""]}
    with pytest.warns(TellapartWarning, match="null or empty captions of these images: 1, 2"):
        assert read_dataset(path).references == {"1": ["a cat"], "2": ["a dog"]}


@pytest.mark.parametrize("mark", ",\t|")
def test_a_stray_quotation_mark_does_not_swallow_other_rows(mark, save):
    text = 'image,caption\na.jpg,"Stop sign\nb.jpg,a cat\nc.jpg,a board of 12"\n'
    results = as_results(save("t.csv", text.replace(",", mark)))
    assert results == {"a.jpg": '"Stop sign', "b.jpg": "a cat", "c.jpg": 'a board of 12"'}


def test_a_quoted_caption_may_run_over_two_lines(save):
    path = save("t.csv", 'image_id,caption\r\n1,"a red\r\nmug, empty"\r\n2,a cat\r\n')
    assert as_results(path) == {"1": "a red mug, empty", "2": "a cat"}


@pytest.mark.parametrize("name", ["2024-05-01 12.30.jpg", "Day #1 beach.jpg"])
@pytest.mark.parametrize("header", ["", "image,caption\n"])
def test_a_name_with_spaces_is_not_taken_for_a_token_line(name, header, save):
    assert as_results(save("t.txt", f"{header}{name},a cat\n")) == {name: "a cat"}


def test_flickr30ks_row_without_its_second_pipe(save):
    path = save("results.csv", "image_name| comment_number| comment\na.jpg| 4   A dog runs .\n")
    assert as_results(path) == {"a.jpg": "A dog runs ."}


def test_half_an_emoji_is_replaced(save):
    assert as_results(save("r.json", r'{"1": "a \ud83d cat"}')) == {"1": "a \ufffd cat"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("[]", "has no captions in it"),
        ("image,caption\n", "has no captions in it"),
        ("image,caption\na.jpg,\n", "every caption is null or empty"),
        ('[{"image_id": 1, "caption": "a"},\n]', "line [12], column .* a last comma"),
        ('[{"image_id": 1,\n "caption": "a', "line 2, column 13: .* cut short"),
        ("[{'image_id': 1}]", "double quotes"),
        ('{"id": 1, "text": "a"}\n\n{"id": 2}\n', "line 3: image 2 has no caption"),
        ('[{"caption": "a"}]', "which field holds the images' ids. Pass --id-field"),
        ('[{"image_id": null, "caption": "a"}]', "entry 1: .*null is not an image id"),
        ('[{"image_id": 1, "caption": 7}]', "entry 1: the caption is 7"),
        ('{"images": [], "annotations": [{"bbox": []}]}', "objects, not captions"),
        ('{"images": [{"id": 1, "file_name": "a"}, {"id": 1}]}', "image 2: the id 1 is given"),
        ("image_id,file,caption\n1,a.jpg,x\n1,b.jpg,y\n", "both a.jpg and b.jpg"),
        ("image,caption,split\na.jpg,a cat, asleep,train\n", "line 2: there are 4 cells for 3"),
        ("a.jpg#0\ta red\nmug\nb.jpg#0\ta cat\n", "line 2: 'mug' is not an image"),
        ("image,caption\na.jpg,a cat\n,a dog\n", "line 3: no image is named"),
        ("a.jpg\tb.jpg#2\t1\t1\t2\n" * 3, "which field holds the references"),
        ("image,caption\n1.23E+11,a cat\n", "line 2: a spreadsheet has turned the image's id"),
        ("image,caption\na.jpg,#NAME?\n", "every caption is null or empty"),
        ("[" * 100_000, "nested too deeply"),
        ("[[" + "1" * 5000 + "]]", "thousands of digits"),
        (b"PK\x03\x04....", "workbook"),
        (
            "image,caption\na.jpg,ネコがソファ".encode("shift_jis") + b"\x81",
            "not UTF-8.*--encoding",
        ),
        ("image,caption\n" + "a.jpg,a mug\n" * 500 + "\0" * 99 + "b.jpg,a cat", "line 502 has NUL"),
        ("image,caption\na.jpg,a mug\n\0\0\0\0", "line 3 has NUL"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_file_is_named_with_the_place(content, message, save):
    path = save("bad", content)
    with pytest.raises(DataError, match=f"{re.escape(str(path))}.*{message}"):
        read_dataset(path)


def test_a_file_past_the_limit_is_refused(save):
    path = save("huge.json")
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(DataError, match="larger than 512 MiB"):
        read_dataset(path)


@pytest.mark.parametrize("name", ["absent.json", "x" * 5000, "a\0b", "~nobody-here/x"], ids=len)
def test_an_unusable_path_is_our_error(name):
    with pytest.raises(DataError, match=r"does not exist|Cannot read"):
        read_dataset(name)
