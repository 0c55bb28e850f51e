import importlib.util
import io
import os
import struct
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data.images import find_images, load_image, model_input


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def plain(mode, colour):
    return Image.new(mode, (8, 8), colour)


@pytest.mark.parametrize(
    ("image", "kind", "options", "colour"),
    [
        (plain("L", 90), "JPEG", {}, (90, 90, 90)),
        (plain("1", 1), "BMP", {}, (255, 255, 255)),
        (plain("CMYK", (0, 255, 255, 0)), "JPEG", {}, (255, 0, 0)),
        (plain("RGBA", (0, 0, 0, 0)), "WEBP", {"lossless": True}, (255, 255, 255)),
        (plain("RGBA", (255, 0, 0, 128)), "PNG", {}, (255, 127, 127)),
        (plain("LA", (0, 0)), "PNG", {}, (255, 255, 255)),
        (plain("P", 0), "GIF", {"transparency": 0}, (255, 255, 255)),
        (plain("RGB", (0, 9, 0)), "PNG", {"transparency": (0, 9, 0)}, (255, 255, 255)),
        (plain("I;16", 100 * 257), "PNG", {}, (100, 100, 100)),
        (Image.fromarray(np.full((8, 8), 100 * 257, ">u2")), "TIFF", {}, (100, 100, 100)),
        (plain("I", 100 * 257), "TIFF", {}, (100, 100, 100)),
        (plain("F", 0.4), "TIFF", {}, (102, 102, 102)),
    ],
    ids=lambda value: getattr(value, "mode", None),
)
def test_every_mode_looks_as_it_would_in_a_viewer(image, kind, options, colour, save):
    loaded = load_image(save("misnamed.jpg", encoded(image, kind, **options)))
    assert loaded.mode == "RGB"
    assert loaded.getpixel((3, 3)) == pytest.approx(colour, abs=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_rotation(kind, save):
    sideways = Image.new("RGB", (64, 32))
    sideways.paste("white", (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = 6  # the stored left edge is the top
    loaded = load_image(save("photo", encoded(sideways, kind, exif=exif))).convert("L")
    assert loaded.size == (32, 64)
    assert loaded.getpixel((16, 8)) > 240
    assert loaded.getpixel((16, 56)) < 15


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_an_oversized_image_is_refused_from_its_header(side, save):
    png = bytearray(encoded(plain("L", 0), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(DataError, match=r"big\.png has more than 120 megapixels"):
        load_image(save("big.png", bytes(png)))


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 24, 3), dtype=np.uint8))


@pytest.mark.parametrize("content", [b"", b"<html>", encoded(NOISE, "JPEG")[:-200]], ids=len)
def test_a_damaged_image_is_named(content, save):
    with pytest.raises(DataError, match=r"broken\.jpg is damaged"):
        load_image(save("broken.jpg", content))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(progressive, save):
    whole = encoded(NOISE, "JPEG", progressive=progressive)
    right = load_image(save("whole.jpg", whole)).tobytes()
    for lost in (1, 2):
        assert load_image(save("a.jpg", whole[:-lost])).tobytes() == right
    for lost in range(10, 100, 10):
        with pytest.raises(DataError, match="damaged"):
            load_image(save("a.jpg", whole[:-lost]))


def test_a_png_may_hold_megabytes_of_metadata_but_not_a_bomb(save):
    def with_history(megabytes):
        notes = PngImagePlugin.PngInfo()
        notes.add_text("XML:com.adobe.xmp", "e" * megabytes * 2**20, zip=True)
        return save("edited.png", encoded(NOISE, "PNG", pnginfo=notes))

    assert load_image(with_history(5)).tobytes() == NOISE.tobytes()
    with pytest.raises(DataError, match="too large"):
        load_image(with_history(65))


def test_a_phones_largest_jpeg_is_decoded_smaller(save):
    jpeg = encoded(Image.new("L", (16_320, 12_240), 90), "JPEG")
    loaded = load_image(save("phone.jpg", jpeg))
    assert (loaded.size, loaded.getpixel((9, 9))) == ((4080, 3060), (90, 90, 90))
    larger = jpeg.replace(struct.pack(">HH", 12_240, 16_320), struct.pack(">HH", 20_000, 20_000), 1)
    with pytest.raises(DataError, match="250 as a JPEG"):
        load_image(save("phone.jpg", larger))


def test_pictures_of_other_kinds_are_named_as_skipped(save, tmp_path):
    raw, *readable = map(save, ["a.DNG", "a.jpg", "b.HIF"])
    save("notes.xmp")
    for paths in [tmp_path], [raw, *readable]:
        with pytest.warns(TellapartWarning, match=r"Skipped .*a\.DNG"):
            found = find_images(paths)
        assert (list(found.values()), found.skipped) == (readable, [raw])


def test_heic_is_read_or_names_its_extra(save):
    if importlib.util.find_spec("pillow_heif") is None:
        with pytest.raises(DataError, match=r"tellapart\[heic\]"):
            load_image(save("a.HEIC", b"\0\0\0\x18ftypheic" + bytes(40)))
    else:
        buffer = io.BytesIO()
        importlib.import_module("pillow_heif").from_pillow(NOISE).save(buffer)
        assert load_image(save("a.HEIC", buffer.getvalue())).size == NOISE.size


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP"]), st.integers(0, 300), st.integers(0, 255))
def test_any_damage_gives_an_image_or_our_error(save, kind, position, byte):
    content = bytearray(encoded(NOISE, kind))
    content[position] = byte
    try:
        image = load_image(save("fuzzed", bytes(content)))
    except DataError:
        return
    assert image.mode == "RGB"


def test_finding_images(save, tmp_path):
    wanted = ["B.JPG", "a.png", "трип/猫.webp"]
    for name in [*wanted, "._a.png", ".cache/c.jpg", "__MACOSX/a.png", "a.txt"]:
        save(f"photos/{name}")
    photos = tmp_path / "photos"
    assert find_images([photos]) == {name: photos / name for name in wanted}
    assert list(find_images([photos, photos / "a.png"])) == wanted


def test_namesakes_from_two_folders_are_told_apart(save, tmp_path):
    paths = [save("may/a.jpg").parent, save("june/a.jpg")]
    assert list(find_images(paths)) == ["may/a.jpg", "june/a.jpg"]


def test_a_folder_without_images_is_named(save):
    empty = save("empty/notes.txt").parent
    with pytest.raises(DataError, match=r"no images in .*empty"):
        find_images([empty])
    with pytest.warns(TellapartWarning, match=r"no images in .*empty"):
        assert list(find_images([empty, save("a.jpg")])) == ["a.jpg"]


@pytest.mark.parametrize(("ink", "is_on_white"), [("white", False), ("red", True), ("black", True)])
def test_a_logo_on_transparency_shows_on_its_ground(ink, is_on_white, tmp_path):
    logo = Image.new("RGBA", (20, 20), (255, 255, 255, 0))
    logo.paste(ink, (5, 5, 10, 10))
    logo.save(tmp_path / "logo.png")
    shown = load_image(tmp_path / "logo.png").convert("L")
    ground = shown.getpixel((0, 0))
    assert (abs(shown.getpixel((7, 7)) - ground) > 100, ground == 255) == (True, is_on_white)


def test_a_named_pipe_is_skipped(tmp_path):
    (tmp_path / "a.jpg").touch()
    os.mkfifo(tmp_path / "x.jpg")
    with pytest.warns(TellapartWarning, match=r"x\.jpg: a pipe"):
        found = find_images([tmp_path])
    assert (list(found), found.skipped) == (["a.jpg"], [tmp_path / "x.jpg"])


def test_a_model_gets_a_large_photograph_reduced_upright_and_as_it_is_now(tmp_path):
    exif, path = Image.Exif(), tmp_path / "large.jpg"
    exif[0x0112] = 6
    Image.new("RGB", (6000, 4000), "red").save(path, exif=exif)
    assert model_input(path).size == (1000, 1500)
    assert model_input(path) is model_input(path)
    Image.new("RGB", (2000, 1800), "blue").save(path, "PNG")
    assert (model_input(path).size, model_input(path).getpixel((0, 0))) == (
        (1000, 900),
        (0, 0, 255),
    )
    assert load_image(path).size == (2000, 1800)
