import json
import shutil
import subprocess

import pytest
from PIL import Image

from tellapart import OutputError
from tellapart.data.stores import XmpSidecars
from tellapart.data.stores.xmp_packet import RDF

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


def run(program, *arguments):
    if shutil.which(program) is None:
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def fields_of(file):
    """As exiftool reads them. exiv2, which darktable and digiKam use, must find them too."""
    (fields,) = json.loads(run("exiftool", "-json", "-XMP:all", "-Warning", file))
    assert "Warning" not in fields
    by_exiv2 = run("exiv2", "-PXkv", file)
    assert all(fields[name] in by_exiv2 for name in ("Description", "AltTextAccessibility"))
    assert ("Rating" in fields) == ("Rating" in by_exiv2)
    return fields


def set_tags(file, **tags):
    run("exiftool", "-overwrite_original", *(f"-{tag}={text}" for tag, text in tags.items()), file)


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


@pytest.fixture
def written(photo):
    """The fields of a sidecar once it has the caption."""

    def read(before, replace=False):
        if before is not None:
            photo.with_suffix(".xmp").write_bytes(before)
        sidecars = XmpSidecars.beside({"a": photo})
        assert sidecars.write({"a": CAPTION}, replace=replace) == 1
        assert sidecars.write({"a": "Another."}, replace=False) == 0
        return fields_of(photo.with_suffix(".xmp"))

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
    assert (fields["Description"], fields["AltTextAccessibility"]) == ("Mine", "Mine")
    head, closing, tail = before.partition(b"</rdf:RDF>")
    after = (tmp_path / "a.xmp").read_bytes()
    assert (after[: len(head)], after[-len(closing + tail) :]) == (head, closing + tail)


@pytest.mark.parametrize("default", [[("x-default", "Mine")], []])
def test_when_asked_it_is_replaced_and_its_translations_stay(written, default):
    fields = written(packet(described(*default, ("de", "Meins"))), replace=True)
    assert (fields["Description"], fields["Description-de"]) == (CAPTION, "Meins")


def test_the_files_own_prefixes_are_used(written):
    iptc = '<i:Location xmlns:i="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/">Town</i:Location>'
    taken = '<tellapart:Other xmlns:tellapart="urn:other/">1</tellapart:Other>'
    fields = written(packet(iptc + taken))
    assert (fields["Location"], fields["AltTextAccessibility"]) == ("Town", CAPTION)


def test_a_description_in_the_short_form_is_read_and_replaced(written):
    short = packet("").replace(b'rdf:about=""', b'rdf:about="" d:description="Mine"')
    assert written(short)["AltTextAccessibility"] == "Mine"
    assert written(short, replace=True)["Description"] == CAPTION


def test_alt_text_keeps_within_iptcs_limit(photo):
    long = "A mug with " + "very " * 70 + "many spots."
    sidecars = XmpSidecars.beside({"a": photo})
    sidecars.write({"a": long}, replace=False)
    fields = fields_of(photo.with_suffix(".xmp"))
    assert fields["Description"] == sidecars.read()["a"] == long
    assert fields["AltTextAccessibility"] == "A mug with" + " very" * 47 + "…"


@pytest.mark.parametrize(
    ("ending", "tags", "right"),
    [
        (".xmp", {"Description": "Mine"}, ("Mine", "Mine")),
        (".xmp", {"AltTextAccessibility": "Mine"}, ("Mine", "Mine")),
        (".xmp", {"Description": "Mine", "AltTextAccessibility": "My alt"}, ("Mine", "My alt")),
        (".jpg", {"Description": "Mine"}, ("Mine", "Mine")),
    ],
)
def test_a_correction_counts_and_nothing_stale_stays_beside_it(ending, tags, right, photo):
    sidecars = XmpSidecars.beside({"a": photo})
    sidecars.write({"a": "A false caption."}, replace=False)
    set_tags(photo.with_suffix(ending), **tags)
    assert sidecars.read() == {"a": "Mine"}
    sidecars.write({"a": "A false caption."}, replace=False)
    fields = fields_of(photo.with_suffix(".xmp"))
    assert (fields["Description"], fields["AltTextAccessibility"]) == right
    sidecars.write({"a": "Reviewed"}, replace=True)
    assert sidecars.read() == {"a": "Reviewed"}
    assert ("My alt" in photo.with_suffix(".xmp").read_text()) == ("My alt" in right)


@pytest.mark.parametrize(
    ("ending", "tag"),
    [
        *(
            (".jpg", tag)
            for tag in ("XMP:Description", "Caption-Abstract", "EXIF:ImageDescription")
        ),
        *((ending, "XMP:Description") for ending in (".png", ".webp", ".tif")),
        (".png", "EXIF:ImageDescription"),
    ],
)
def test_a_caption_inside_the_picture_is_its_caption(ending, tag, tmp_path):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / f"a{ending}")
    set_tags(photo, **{tag: "Our café"}, **{"CodedCharacterSet": "UTF8"} if "-" in tag else {})
    sidecars = XmpSidecars.beside({"a": photo})
    sidecars.write({"a": "A model's."}, replace=False)
    assert sidecars.read() == {"a": "Our café"}
    assert "model" not in (tmp_path / "a.xmp").read_text()


@pytest.mark.parametrize(
    ("text", "is_caption"),
    [
        *((text, False) for text in ("OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "   ", "default")),
        *((text, False) for text in ("Acme X100", r"DCIM\100MEDIA\DJI_0001.JPG", "IMG_0042")),
        *((text, True) for text in ("A black digital camera", "Dave", "2019", "Acme's stand")),
    ],
)
def test_a_cameras_filler_is_no_caption(text, is_caption, photo):
    exif = Image.Exif()
    exif.update({270: text, 271: "ACME", 272: "X100"})
    Image.new("RGB", (8, 8)).save(photo, exif=exif)
    assert XmpSidecars.beside({"a": photo}).read() == ({"a": text} if is_caption else {})


@pytest.mark.parametrize(
    ("kind", "right"),
    [
        (None, "a.jpg.xmp b.jpg.xmp c.xmp d.jpg.xmp"),
        ("stem", "a.jpg.xmp b.jpg.xmp b.xmp c.xmp d.jpg.xmp"),
        ("full", "a.jpg.xmp b.jpg.xmp c.jpg.xmp d.jpg.xmp"),
    ],
)
def test_a_sidecar_is_never_a_namesakes(kind, right, save):
    for other in "a.png", "b.jpg.xmp", "c.txt", "d.CR2", "d.xmp":
        save(other)
    images = {name: save(f"{name}.jpg") for name in "abcd"}
    files = XmpSidecars.beside(images, kind).files.values()
    assert [file.name for own in files for file in own] == right.split()


def test_a_sidecar_under_a_second_name_hides_no_field(photo, save):
    save("a.xmp", packet(described(("x-default", "Mine"))))
    XmpSidecars.beside({"a": photo}, "full").write({"a": CAPTION}, replace=False)
    fields = fields_of(photo.with_name("a.jpg.xmp"))
    assert (fields["Description"], fields["Rating"]) == ("Mine", 4)


@pytest.mark.parametrize(
    "content",
    [packet("")[:200], b"<notes/>", b'<!DOCTYPE x [<!ENTITY a "b">]><x/>', "<a/>".encode("utf-16")],
)
def test_a_damaged_sidecar_is_named(content, tmp_path):
    (tmp_path / "a.xmp").write_bytes(content)
    with pytest.raises(OutputError, match=r"a\.xmp, which must be XMP"):
        XmpSidecars.beside({"a": tmp_path / "a.jpg"}).read()
