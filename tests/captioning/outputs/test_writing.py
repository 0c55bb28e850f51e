"""The command on the user's own files, with a server that names each picture's colour."""

import csv
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image

import tellapart
from tellapart import DataError, OutputError
from tellapart.api import caption_job
from tellapart.data.stores import XmpSidecars
from tests.chat_server import chat_server, colour_of, completion, failure

pytestmark = [
    pytest.mark.usefixtures("empty_cache"),
    pytest.mark.filterwarnings("ignore::tellapart.TellapartWarning"),
]

RED, BLUE = "A red mug on a table.", "A blue mug on a table."
CDN = "https://cdn.example/s/files/1/files"
SHOPIFY = f"""Handle,Title,Body (HTML),Option1 Value,Image Src,Image Alt Text,Variant Image,Cost
mug,Dawn,"<p>Glazed,
secret.</p>",White,{CDN}/red.png?v=1,,{CDN}/blue.png,31.50
mug,,,Cream,,,,33.00
mug,,,,{CDN}/blue.png?v=1,,,
"""


def describe(picture, _prompt):
    return f"A {colour_of(picture)} mug on a table."


def draw(path, colour):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 32), colour).save(path)


def column(name, file="out.csv"):
    with Path(file).open(encoding="utf-8-sig", newline="") as text:
        return [row[name] for row in csv.DictReader(text)]


def xmp_of(*names):
    return list(
        XmpSidecars.beside({name: Path(f"photos/{name}.png") for name in names}).read().values()
    )


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for colour in "red", "blue":
        draw(tmp_path / "photos" / f"{colour}.png", colour)
    return tmp_path / "photos"


@pytest.fixture
def caption(tiny):
    def run(model=describe, images="photos", **options):
        return tellapart.caption(images, model, listener=tiny("siglip"), distinct=0, **options)

    return run


@pytest.fixture
def check(tiny, command):
    def run(*flags):
        flags = "--check", "--no-claims", "--listener", tiny("siglip"), "--out=checked.csv", *flags
        assert command("caption", "photos", *flags, "--overwrite").code == 0
        return column("text", "checked.csv")

    return run


@pytest.mark.parametrize("folder", ["masks", "masks/", "masks/*", "photos/masks/*.png", "c.png"])
def test_excluded_images_never_reach_the_model(folder, photos, caption):
    draw(photos / "masks/c.png", "yellow"), draw(photos / "red-MaskLabel.png", "yellow")
    captions = caption(exclude=["*-masklabel.png", folder])
    assert (list(captions), captions.skipped) == (["blue.png", "red.png"], [])


def test_a_glob_that_matches_nothing_or_everything_is_named(command):
    said = command("caption", "photos", "--exclude=photos", "--exclude=*").err
    assert "'photos' matches no image" in said
    assert "leaves no image" in said


@pytest.mark.parametrize(
    ("flag", "expected"), [("append", f"tag, {RED}\n"), ("prepend", f"{RED} tag\n")]
)
def test_a_caption_is_added_once_though_the_best_one_changes(flag, expected, photos, caption):
    (photos / "red.txt").write_text("tag\n")
    ending, options = ["on a table"], {"sidecar": ".txt", flag: True, "refresh": True}

    def changeable(picture, _prompt):
        return f"A {colour_of(picture)} mug {ending[0]}."

    caption(changeable, **options)
    ending[0] = "with a handle"
    draw(photos / "yellow.png", "yellow")
    assert caption(changeable, **options)["red.png"] == RED
    assert (photos / "red.txt").read_text() == expected
    assert (photos / "yellow.txt").read_text() == "A yellow mug with a handle.\n"
    caption(changeable, prompt="Say more.", **options)
    assert (photos / "red.txt").read_text().count("A red mug") == 2


def test_xmp_touches_no_picture_and_a_correction_there_is_the_caption(photos, caption, check):
    before = (photos / "red.png").read_bytes()
    caption(xmp=True)
    assert ((photos / "red.png").read_bytes(), list(photos.glob("*.txt"))) == (before, [])
    sidecar = photos / "red.xmp"
    sidecar.write_text(sidecar.read_text().replace(RED, "My jug.", 1))
    assert check() == check("--xmp") == [BLUE, "My jug."]
    assert caption(xmp=True, sidecar=".txt", out="out.csv")["red.png"] == "My jug."
    assert (column("text"), (photos / "red.txt").read_text()) == ([BLUE, "My jug."], "My jug.\n")
    assert RED not in sidecar.read_text()
    caption(xmp=True, overwrite_sidecars=True)
    assert xmp_of("red") == [RED]


def test_a_corrected_table_is_copied_with_no_model(caption, command, check, monkeypatch, photos):
    caption(xmp=True, out="out.csv")
    header, _, red = Path("out.csv").read_text().replace(RED, "My jug.").splitlines()
    Path("fixed.csv").write_text(f"{header}\n{red}\n")
    assert check("--from=fixed.csv") == ["My jug."]
    monkeypatch.delattr(caption_job, "caption_folder")
    draw(photos / "yellow.png", "yellow")
    assert "--from fixed.csv" in command("caption", "fixed.csv", "photos", "--xmp").err
    flags = "photos", "--from=fixed.csv", "--xmp"
    assert "different captions in two places: red.png" in command("caption", *flags).err
    assert xmp_of("red", "blue") == [RED, BLUE]
    assert command("caption", *flags, "--overwrite-sidecars").code == 0
    assert xmp_of("red", "blue", "yellow") == ["My jug.", BLUE]


def test_a_named_model_captions_what_the_table_lacks(caption):
    Path("some.json").write_text(json.dumps({"red.png": "My jug."}))
    assert caption(existing="some.json") == {"blue.png": BLUE, "red.png": "My jug."}


def test_a_datasets_references_are_not_kept_as_results(photos, caption):
    draw(photos / "test/a.png", "red")
    (photos / "test/a.txt").write_text("a reference\nand another\n")
    assert caption(split="test", sidecar=".txt") == {"test/a.png": RED}
    assert (photos / "test/a.txt").read_text() == "a reference\nand another\n"


def test_a_shops_export_works_unaided_and_only_its_titles_leave_it(command, tiny):
    Path("export.csv").write_text(SHOPIFY)
    flags = "--style=product", "--context=export.csv", "--fill=export.csv", "--out=out.csv"
    with chat_server() as server:
        server.script = lambda seen: completion(describe(seen.picture, ""))
        served = "--endpoint", server.url, "--model=m", "--distinct=0", "--listener", tiny("siglip")
        assert command("caption", "photos", *flags, *served).code == 0
    assert column("Image Alt Text") == [f"Dawn. {RED}", "", f"Dawn. {BLUE}"]
    sent = " ".join(seen.prompt for seen in server.seen)
    assert [word for word in ("Dawn", "secret", "White", "31.50", "cdn") if word in sent] == [
        "Dawn"
    ]
    assert (
        Path("out.csv").read_text().replace(f"Dawn. {RED}", "").replace(f"Dawn. {BLUE}", "")
        == SHOPIFY
    )


@pytest.mark.parametrize("second", ["red.png", "copy.png"])
@pytest.mark.parametrize("first_text", ["", "Dawn in red"])
def test_products_that_share_a_photograph_keep_their_titles(second, first_text, photos, caption):
    shutil.copy(photos / "red.png", photos / "copy.png")
    rows = f'1,Dawn,"{CDN}/red.png, {CDN}/blue.png",{first_text}\n2,Dusk,{CDN}/{second},\n'
    Path("woo.csv").write_text(f"ID,Name,Images,alt\n{rows}")
    caption(style="product", context="woo.csv", fill="woo.csv", out="out.csv")
    assert column("alt") == [first_text or f"Dawn. {RED}", f"Dusk. {RED}"]


def test_other_context_is_named_and_a_variants_cell_does_not_carry_down(caption):
    Path("export.csv").write_text(SHOPIFY + f"mug,,,Grey,{CDN}/gone.png,,,\n")
    captions = caption(context="export.csv", context_field=["title", "Option1 Value"])
    assert captions["red.png"] == f"Title: Dawn; Option1 Value: White. {RED}"
    assert captions["blue.png"] == f"Dawn. {BLUE}"
    Path("stock.csv").write_text("image,cost,supplier\nred.png,3,\n")
    with pytest.raises(DataError, match=r"it has cost, supplier\. .*--context-field"):
        caption(context="stock.csv")


@pytest.mark.parametrize("exclude", [None, "sofa"])
def test_a_sofas_row_never_gets_a_mugs_text(exclude, photos, caption):
    draw(photos / "mug/front.png", "red")
    if exclude:
        draw(photos / "sofa/front.png", "blue")
    Path("t.csv").write_text("image,title\nmug/front.png,Dawn\nsofa/front.png,Chesterfield\n")
    with pytest.warns(tellapart.TellapartWarning, match=r"not here: sofa/front\.png"):
        caption(context="t.csv", fill="t.csv", out="out.csv", exclude=exclude)
    assert column("caption") == [f"Dawn. {RED}", ""]


def test_a_filled_table_is_a_copy_that_keeps_its_captions(caption):
    Path("shop.csv").write_text("image;alt\nred.png;Mój\nblue.png;\n", "cp1250")
    assert caption(fill="shop.csv", out="out.csv", encoding="cp1250")["red.png"] == "Mój"
    assert Path("out.csv").read_text() == f"\ufeffimage;alt\nred.png;Mój\nblue.png;{BLUE}\n"
    with pytest.raises(OutputError, match="is an input"):
        caption(fill="shop.csv", out="shop.csv", overwrite=True)


def meanwhile(name, text):
    def model(picture, prompt):
        Path(name).write_text(text)
        return describe(picture, prompt)

    return model


def test_what_was_saved_during_the_job_is_not_lost(caption):
    with pytest.raises(OutputError, match=r"out\.csv exists"):
        caption(meanwhile("out.csv", "mine"), out="out.csv")
    assert Path("out.csv").read_text() == "mine"
    Path("shop.csv").write_text("image,alt\nred.png,\nblue.png,\n")
    edited = meanwhile("shop.csv", "image,price,alt\nblue.png,2,\nred.png,3,Mine\n")
    caption(edited, fill="shop.csv", out="new.csv", refresh=True)
    assert Path("new.csv").read_text() == f"image,price,alt\nblue.png,2,{BLUE}\nred.png,3,Mine\n"
    caption(meanwhile("photos/red.txt", "mine"), sidecar=".txt", refresh=True)
    assert Path("photos/red.txt").read_text() == "mine"


def test_a_stopped_job_leaves_its_sidecars_and_the_next_clears_up(photos, caption):
    for number in range(20):
        noise = Image.frombytes("RGB", (4, 4), random.Random(number).randbytes(48))
        noise.putpixel((0, 0), (255, 0, 0))
        noise.resize((32, 32), 0).save(photos / f"{number:02}.png")

    def dying(picture, prompt):
        if colour_of(picture) == "blue":
            raise KeyboardInterrupt
        return describe(picture, prompt)

    with pytest.raises(KeyboardInterrupt):
        caption(dying, sidecar=".txt", trigger="ohwx")
    assert (photos / "00.txt").read_text() == f"ohwx, {RED}\n"
    (left := photos / f".{'0' * 32}.partial").touch()
    os.utime(left, (1, 1))
    running = f"photos/.{'1' * 32}.partial"
    caption(meanwhile(running, ""), sidecar=".txt")
    assert (left.exists(), Path(running).exists()) == (False, True)


def test_when_the_server_fails_on_some_the_rest_are_written_and_the_code_is_1(command, tiny):
    with chat_server() as server:
        server.script = lambda seen: failure(400) if seen.colour == "blue" else completion(RED)
        served = "--endpoint", server.url, "--model=m", "--distinct=0", "--listener", tiny("siglip")
        outcome = command("caption", "photos", "--sidecar", "--out=out.csv", *served)
    assert (outcome.code, "blue.png" in outcome.err, column("text")) == (1, True, [RED])
    assert [file.name for file in Path("photos").glob("*.txt")] == ["red.txt"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fill=shop.csv"], "Name that with --out"),
        (["--column=alt"], "goes with --fill"),
        (["--append", "--prepend"], "only one of"),
        (["--check", "--append"], "--append does not apply to --check"),
        (["--xmp", "--xmp-name=long"], "stem (a.xmp) or full"),
        (["--context-field=title"], "goes with --context"),
    ],
)
def test_options_that_do_not_go_together(flags, message, command):
    outcome = command("caption", "photos", *flags)
    assert (outcome.code, message in outcome.err) == (2, True)
