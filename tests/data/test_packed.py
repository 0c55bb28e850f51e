import base64
import io
import json
import sys
import tarfile

import pytest
from PIL import Image

from tellapart.core.errors import DataError, DependencyError, TellapartWarning
from tellapart.data import Reading, as_references, as_results, locate_images, read_dataset
from tellapart.data.images import load_image
from tests.recipes import as_flags, quick

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TELLAPART_CACHE", str(folder))
    return folder


def png(grey):
    buffer = io.BytesIO()
    Image.new("L", (4, 4), grey).save(buffer, "PNG")
    return buffer.getvalue()


def greys(source):
    examples = locate_images(read_dataset(source)).examples
    return {e.captions: (load_image(e.path).getpixel((0, 0))[0], e.split) for e in examples}


def parquet(path, rows, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)
    return path


def shard(path, files):
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return path


def test_parquet_with_its_images_beside_it(save, tmp_path):
    save("a.png", png(9))
    parquet(tmp_path / "pets.parquet", [{"image": "a.png", "caption": ["a cat", "a pet"]}])
    assert greys(tmp_path) == {("a cat", "a pet"): (9, None)}


@pytest.mark.parametrize("name", [None, "1.png", "own"])
def test_parquet_shards_with_their_images_inside(name, tmp_path, cache):
    files = ["train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"]
    expected = {}
    for number, file in enumerate(files):
        shades = range(10 * number, 10 * number + 3)
        images = {
            g: {"bytes": png(g), "path": f"{g}.png" if name == "own" else name} for g in shades
        }
        rows = [{"image": image, "text": f"grey {g}"} for g, image in images.items()]
        parquet(tmp_path / f"data/{file}.parquet", rows, row_group_size=2)
        expected |= {(f"grey {g}",): (g, file.partition("-")[0]) for g in shades}
    assert len(as_references(tmp_path)) == 9
    assert not list(cache.iterdir())
    assert greys(tmp_path) == expected


def test_rows_that_repeat_one_packed_image_are_one_image(tmp_path):
    rows = [{"image": {"bytes": png(5), "path": "a.png"}, "text": text} for text in ("x", "y")]
    assert greys(parquet(tmp_path / "t.parquet", rows)) == {("x", "y"): (5, None)}


def test_bare_bytes_without_captions_can_be_captioned(tmp_path):
    assert greys(parquet(tmp_path / "t.parquet", [{"id": 4, "jpg": png(5)}])) == {(): (5, None)}


def test_a_nameless_image_takes_its_rows_id(tmp_path):
    rows = [{"question_id": 4, "image": {"bytes": png(5), "path": None}, "answer": ["a cat"]}]
    assert read_dataset(parquet(tmp_path / "t.parquet", rows)).references == {"4": ["a cat"]}


def test_a_damaged_copy_in_the_cache_is_made_again(tmp_path):
    path = shard(tmp_path / "s.tar", {"a.png": png(7), "a.txt": b"a cat"})
    locate_images(read_dataset(path)).examples[0].path.write_bytes(png(8))
    assert greys(path) == {("a cat",): (7, None)}


def test_webdataset_shards_as_img2dataset_leaves_them(save, tmp_path):
    for n in range(2):
        about = json.dumps({"caption": "from the page", "url": "x"}).encode()
        files = {f"{n}.png": png(n), f"{n}.txt": b"grey %d" % n, f"{n}.json": about}
        shard(tmp_path / f"0000{n}.tar", files)
        parquet(tmp_path / f"0000{n}.parquet", [{"key": str(n), "caption": "from the page"}])
        save(f"0000{n}_stats.json", {"count": 1})
    assert greys(tmp_path) == {("grey 0",): (0, None), ("grey 1",): (1, None)}
    chosen = as_results(tmp_path, Reading(result_field="json.caption"))
    assert set(chosen.values()) == {"from the page"}


def test_a_shards_names_and_links_are_never_followed(save, tmp_path, cache):
    outside = save("elsewhere/outside.txt", "not in the shard")
    files = {"../up.png": png(1), "../up.txt": b"up", "link.png": png(2), "link.txt": str(outside)}
    path = shard(tmp_path / "elsewhere/s.tar", files)
    with pytest.warns(TellapartWarning, match="no captions.*link"):
        (example,) = locate_images(read_dataset(path)).examples
    assert example.path.is_relative_to(cache)
    assert not (tmp_path / "up.png").exists()


def test_vlmevalkits_images_and_workbooks(save, tmp_path):
    table = f"index\timage\tanswer\n3\t{base64.b64encode(png(6)).decode()}\t['a cat', 'a pet']\n"
    assert greys(save("COCO_VAL.tsv", table)) == {("a cat", "a pet"): (6, None)}
    workbook = pytest.importorskip("openpyxl").Workbook()
    workbook.active.append(["index", "answer", "prediction"])
    workbook.active.append([3, "['a cat', 'a pet']", "-a cat,\nasleep"])
    workbook.save(tmp_path / "model.xlsx")
    assert as_results(tmp_path / "model.xlsx") == {"3": "-a cat, asleep"}


def test_the_limits_hold_for_what_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("tellapart.data.files.MAX_FILE_BYTES", 2**16)
    repeated = parquet(tmp_path / "r.parquet", [{"id": 1, "text": "a" * 1000}] * 1000)
    squeezed = parquet(tmp_path / "s.parquet", [{"id": 1, "text": "a" * 2**17}])
    coded = tmp_path / "c.parquet"
    pq.write_table(pa.table({"text": pa.array(["a" * 1000] * 1000).dictionary_encode()}), coded)
    for path in (repeated, squeezed, coded, shard(tmp_path / "t.tar", {"a.txt": b"a" * 2**17})):
        with pytest.raises(DataError, match="larger than"):
            read_dataset(path)
    with pytest.raises(DataError, match="nested too deeply"):
        read_dataset(shard(tmp_path / "n.tar", {"a.json": b"[" * 50_000}))
    monkeypatch.setattr("tellapart.data.packed.MAX_ROWS", 999)
    with pytest.raises(DataError, match="more than 999 rows"):
        read_dataset(repeated)


@pytest.mark.parametrize("name", ["t.parquet", "t.tar", "t.xlsx"])
def test_a_damaged_file_is_named(name, save):
    with pytest.raises(DataError, match=f"{name} is damaged"):
        read_dataset(save(name, b"PAR1" + b"\x07" * 600))


def test_a_missing_extra_is_named(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(DependencyError, match=r"tellapart\[parquet\]"):
        read_dataset(save("t.parquet"))


@pytest.mark.parametrize("kind", ["parquet", "tar"])
def test_packed_images_serve_training_captioning_and_reports(kind, scenes, tmp_path, command):
    examples = locate_images(read_dataset(scenes)).examples
    rows = [{"text": example.captions, "split": example.split} for example in examples]
    pictures = [example.path.read_bytes() for example in examples]
    data = tmp_path / f"scenes.{kind}"
    if kind == "parquet":
        images = [{"image": {"bytes": picture, "path": None}} for picture in pictures]
        parquet(data, [row | image for row, image in zip(rows, images, strict=True)])
    else:
        files = {f"{n}.json": json.dumps(row).encode() for n, row in enumerate(rows)}
        shard(data, files | {f"{n}.png": picture for n, picture in enumerate(pictures)})
    model, results, page = (tmp_path / name for name in ("model", "results.json", "page.html"))
    for arguments in [
        ("train", data, "--out", model, *as_flags(quick(stages=["xe"])), "--preset", "fc"),
        ("caption", data, "--model", model, "--split", "test", "--out", results),
        ("report", data, results, "--split", "test", "--out", page),
    ]:
        outcome = command(*arguments)
        assert outcome.code == 0, outcome.err
    assert len(as_results(results)) == 12
    assert page.read_text().count("UklGR") == 12  # how a WebP starts, in base64


def test_a_shard_reads_as_its_files_unpacked(save, tmp_path):
    files = {"1.depth.png": png(1), "1.png": png(2), "1.txt": b"a red mug\r\n\r\na cup\r\n"}
    files |= {"2.png": png(3), "2.mask.png": png(4), "2.png.txt": b"a dog"}
    path = shard(tmp_path / "0.tar", files)
    examples = read_dataset(path).examples
    assert [e.captions for e in examples] == [("a red mug", "a cup"), ("a dog",)]
    assert [e.packed() for e in examples] == [png(2), png(3)]
    assert as_results(path) == {"1.png": "a red mug a cup", "2.png": "a dog"}


@pytest.mark.parametrize("is_named", [True, False])
def test_parquet_with_each_image_in_a_list(is_named, tmp_path):
    def written(*lists):
        cells = [
            [{"bytes": png(n), "path": f"{n}.png"} if is_named else png(n) for n in own]
            for own in lists
        ]
        table = pa.table({"images": cells, "caption": ["a mug", "a dog"]})
        pq.write_table(table, tmp_path / "train.parquet")
        return [(e.id, e.packed()) for e in read_dataset(tmp_path / "train.parquet").examples]

    names = ["1.png", "2.png"] if is_named else ["train-0", "train-1"]
    assert written([1], [2]) == list(zip(names, [png(1), png(2)], strict=True))
    with pytest.raises(DataError, match="there are 2 images"):
        written([1, 2], [3])
