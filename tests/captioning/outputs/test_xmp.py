import json
import shutil
import subprocess

import pytest

from tellapart import OutputError
from tellapart.captioning.outputs.xmp import RDF, XmpSidecars

CAPTION = 'A "red" <b>mug</b> & a café ☕ ]]>'
RATED = 'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" xmp:Label="two&#xA;lines"'
DC = 'xmlns:d="http://purl.org/dc/elements/1.1/"'


def packet(inside):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF xmlns:rdf="{RDF}"><!-- é -->\r\n<rdf:Description rdf:about="" {RATED} {DC}>'
        f"{inside}<d:subject><rdf:Bag><rdf:li>kitchen</rdf:li></rdf:Bag></d:subject>"
        '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def described(*items):
    lines = "".join(f'<rdf:li xml:lang="{language}">{text}</rdf:li>' for language, text in items)
    return f"<d:description><rdf:Alt>{lines}</rdf:Alt></d:description>"


@pytest.fixture
def written(tmp_path):
    """What exiftool reads in a sidecar once it has the caption."""
    if shutil.which("exiftool") is None:
        pytest.skip("needs exiftool")

    def read(before, overwrite=False):
        if before is not None:
            (tmp_path / "a.xmp").write_bytes(before)
        sidecars = XmpSidecars.beside({"a": tmp_path / "a.jpg"})
        assert sidecars.write({"a": CAPTION}, overwrite) == (1, 0)
        assert sidecars.write({"a": "Another."}, False) == (0, 1)
        command = ["exiftool", "-json", "-XMP:all", "-Warning", tmp_path / "a.xmp"]
        (fields,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert "Warning" not in fields
        return fields

    return read


@pytest.mark.parametrize("before", [None, b""])
def test_a_new_sidecar_has_the_description_and_the_alt_text(written, before):
    fields = written(before)
    assert fields["Description"] == fields["AltTextAccessibility"] == CAPTION


@pytest.mark.parametrize(
    "empty",
    [
        "",
        "<d:description/>",
        "<d:description></d:description>",
        "<d:description><rdf:Alt/></d:description>",
        described(("x-default", " ")),
        '<d:description><rdf:Alt><rdf:li xml:lang="x-default"/></rdf:Alt></d:description>',
    ],
)
def test_an_empty_description_is_filled_and_other_fields_stay(written, empty):
    fields = written(packet(empty))
    assert fields["Description"] == CAPTION
    assert (fields["Rating"], fields["Label"], fields["Subject"]) == (4, "two\nlines", "kitchen")


def test_a_description_stays_byte_for_byte(written, tmp_path):
    before = packet(described(("x-default", "Mine")))
    fields = written(before)
    assert (fields["Description"], fields["AltTextAccessibility"]) == ("Mine", CAPTION)
    head, closing, tail = before.partition(b"</rdf:RDF>")
    after = (tmp_path / "a.xmp").read_bytes()
    assert (after[: len(head)], after[-len(closing + tail) :]) == (head, closing + tail)


@pytest.mark.parametrize("default", [[("x-default", "Mine")], []])
def test_when_asked_it_is_replaced_and_its_translations_stay(written, default):
    fields = written(packet(described(*default, ("de", "Meins"))), overwrite=True)
    assert (fields["Description"], fields["Description-de"]) == (CAPTION, "Meins")


def test_namesakes_and_digikams_sidecars_go_by_the_whole_name(tmp_path):
    (tmp_path / "b.jpg.xmp").write_bytes(packet(""))
    images = {name: tmp_path / name for name in ("a.jpg", "a.png", "b.jpg", "c.jpg")}
    names = [file.name for own in XmpSidecars.beside(images).files.values() for file in own]
    assert names == ["a.jpg.xmp", "a.png.xmp", "b.jpg.xmp", "c.xmp"]


@pytest.mark.parametrize(
    "content",
    [packet("")[:200], b"<notes/>", b'<!DOCTYPE x [<!ENTITY a "b">]><x/>', "<a/>".encode("utf-16")],
)
def test_a_damaged_sidecar_is_named_before_any_work(content, tmp_path):
    (tmp_path / "a.xmp").write_bytes(content)
    with pytest.raises(OutputError, match=r"a\.xmp, which must be XMP"):
        XmpSidecars.beside({"a": tmp_path / "a.jpg"})
