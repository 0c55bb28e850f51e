import re
from xml.etree import ElementTree

import pytest

from tellapart.api.report import make_report
from tellapart.core.errors import ConfigError, DataError
from tests.web.report.material import make_material

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def material(tmp_path):
    return make_material(tmp_path)


def lines_of(path):
    return list(ElementTree.parse(path).iter(f"{SVG}text"))


def marks_of(path):
    """The left, right and top of each marked word."""
    for shape in ElementTree.parse(path).iter(f"{SVG}path"):
        if "#ffe28a" in shape.get("style", ""):
            numbers = list(map(float, re.findall(r"[\d.]+", shape.get("d"))))
            yield min(numbers[::2]), max(numbers[::2]), min(numbers[1::2])


def test_a_figure_holds_each_set_and_marks_true_telling_words(material, tmp_path, command):
    out = tmp_path / "figure.svg"
    shown = ["--show", "blue-dog.jpg", "--show", "white-train"]
    assert command("report", *material.arguments, *shown, "--out", out).code == 0
    images = [i for t in ("blue-dog.jpg", "white-train.jpg") for i in [t, *material.neighbours[t]]]
    lines = {line.text: line for line in lines_of(out)}
    assert {own[i] for own in material.systems.values() for i in images} <= lines.keys()
    assert {*material.systems, "Target", "Look-alike 2"} <= lines.keys()
    assert len(list(ElementTree.parse(out).iter(f"{SVG}image"))) == 6
    # The red dog's caption says purple, which no reference has.
    true = [lines[material.systems["<i>exact"][i]] for i in images if i != "red-dog.jpg"]
    for line, (left, right, top) in zip(true, marks_of(out), strict=True):
        assert 4 < left - float(line.get("x")) < 7  # after "a "
        assert 2.5 < (right - left) / len(line.text.split()[1]) < 5
        assert 0 < float(line.get("y")) - top < 8


def test_captions_stay_text_and_none_is_cut(material, tmp_path):
    odd = r"A $5 dog costs $\frac{1}{0$ & <b>more</b> " + "x" * 70 + " to the very end" * 4
    systems = {"$a_b$": material.systems["bland"] | {"blue-dog.jpg": odd}}
    make_report(
        material.data, systems, tmp_path / "f.svg", similar=material.similar, show="blue-dog"
    )
    lines = [line.text for line in lines_of(tmp_path / "f.svg")]
    assert "$a_b$" in lines
    assert odd.replace(" ", "") in "".join(lines).replace(" ", "")
    assert max(map(len, lines)) < 55


def test_a_pdf_embeds_fonts_that_publishers_accept(material, tmp_path):
    scores = make_report(material.data, material.results, tmp_path / "f.PDF", show=["blue-dog.jpg"])
    content = (tmp_path / "f.PDF").read_bytes()
    assert content.startswith(b"%PDF-")
    assert b"/FontFile2" in content
    assert b"/Type3" not in content
    assert list(scores) == list(material.systems)


@pytest.mark.parametrize(
    ("name", "show", "error", "message"),
    [
        ("f.pdf", [], ConfigError, "--show"),
        ("f.html", ["blue-dog.jpg"], ConfigError, r"\.pdf or \.svg"),
        ("f.png", ["blue-dog.jpg"], ConfigError, r"\.pdf or \.svg"),
        ("f.txt", [], ConfigError, r"\.html"),
        ("f.pdf", ["blue-dog.jpg", 404], DataError, "no captioned image is 404"),
        ("f.pdf", ["white-train.jpg"], DataError, r"lacks black-train\.jpg"),
    ],
)
def test_what_cannot_be_drawn_is_refused(material, tmp_path, name, show, error, message):
    (material.data / "black-train.jpg").unlink()
    with pytest.raises(error, match=message):
        make_report(
            material.data, material.results, tmp_path / name, similar=material.similar, show=show
        )
    assert not (tmp_path / name).exists()


@pytest.mark.filterwarnings("ignore:Glyph")  # this machine may have no Chinese font
def test_chinese_is_marked_by_the_character(material, tmp_path):
    references = {"red-dog.jpg": ["一只红色的狗"], "blue-dog.jpg": ["一只蓝色的猫"]}
    systems, out = {"ours": dict.fromkeys(references, "一只红色的狗")}, tmp_path / "f.svg"
    make_report(references, systems, out, images=material.data, metrics="cider", show="red-dog.jpg")
    (first, *_), (second, *_) = marks_of(out)  # 红 and 狗, for the red dog alone
    assert 15 < second - first < 30
