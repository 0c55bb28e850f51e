import json

import pytest

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data import as_references, as_results, locate_images, read_dataset


def coco(*images):
    return {
        "images": [{"id": number, "file_name": name} for number, name in images],
        "annotations": [{"image_id": number, "caption": f"of {name}"} for number, name in images],
    }


def found(source, root, **options):
    dataset = locate_images(read_dataset(source), **options)
    return {e.id: (e.split, e.path.relative_to(root).as_posix()) for e in dataset.examples}


def test_flickr8k_as_downloaded(save, tmp_path):
    token = save("text/Flickr8k.token.txt", "".join(f"{n}.jpg#0\tA cat .\n" for n in "abcd"))
    save("text/Flickr8k.lemma.token.txt", "a.jpg#0\tlemma\n")
    save("text/ExpertAnnotations.txt", "a.jpg\tb.jpg#2\t1\t1\t1\n")
    for split, name in [("train", "a"), ("dev", "b"), ("test", "c")]:
        save(f"text/Flickr_8k.{split}Images.txt", f"{name}.jpg\r\n")
    for name in "abcd":
        save(f"Flicker8k_Dataset/{name}.jpg")
        save(f"__MACOSX/Flicker8k_Dataset/{name}.jpg", "resource fork")
    expected = {
        f"{name}.jpg": (split, f"Flicker8k_Dataset/{name}.jpg")
        for name, split in zip("abcd", ["train", "val", "test", None], strict=True)
    }
    assert found(tmp_path, tmp_path) == expected
    assert found(token, tmp_path) == expected


def test_coco_as_downloaded(save, tmp_path):
    save("annotations/captions_train2017.json", coco((9, "000000000009.jpg")))
    val = save("annotations/captions_val2017.json", coco((7, "000000000007.jpg")))
    save("annotations/instances_train2017.json", "never opened")
    save("annotations/image_info_test2017.json", "never opened")
    save("train2017/000000000009.jpg")
    save("val2017/000000000007.jpg")
    assert found(tmp_path, tmp_path) == {
        "9": ("train", "train2017/000000000009.jpg"),
        "7": ("val", "val2017/000000000007.jpg"),
    }
    assert found(val, tmp_path) == {"7": (None, "val2017/000000000007.jpg")}
    assert as_references(val, "validation").ids == ["7"]


def test_karpathys_splits_win_and_find_the_2017_images(save, tmp_path):
    image = {"cocoid": 7, "filepath": "val2014", "filename": "COCO_val2014_000000000007.jpg"}
    save("dataset_coco.json", {"images": [image | {"split": "test", "sentences": ["a cat"]}]})
    save("annotations/captions_train2017.json", coco((7, "000000000007.jpg")))
    save("train2017/000000000007.jpg")
    assert found(tmp_path, tmp_path) == {"7": ("test", "train2017/000000000007.jpg")}


def test_hugging_face_folders_may_reuse_file_names(save, tmp_path):
    save("train/metadata.jsonl", json.dumps({"file_name": "0.png", "text": "a cat"}))
    save("validation/metadata.csv", "file_name,text\n0.png,a dog\n")
    save("dataset_info.json", {"description": "pets"})
    save("train/0.png")
    save("validation/0.png")
    assert found(tmp_path, tmp_path) == {
        "train/0.png": ("train", "train/0.png"),
        "validation/0.png": ("val", "validation/0.png"),
    }


def test_parts_that_each_number_their_images_from_zero(save, tmp_path):
    for split in ("train", "val"):
        save(f"annotations/{split}.json", coco((0, "0.jpg")))
        save(f"images/{split}/0.jpg")
    save("annotations/test.json", {"images": [{"id": 0, "file_name": "0.jpg"}]})
    assert found(tmp_path, tmp_path) == {
        "images/train/0.jpg": ("train", "images/train/0.jpg"),
        "images/val/0.jpg": ("val", "images/val/0.jpg"),
    }


def test_sidecars(save, tmp_path):
    for name in ("a.JPG", "train/b.png", "c.jpg", "._a.jpg"):
        save(name)
    save("a.txt", "a café\r\n\r\na bar\r\n".encode("utf-16"))
    save("train/b.png.txt", "a dog")
    save("notes.txt", "Taken in May.")
    with pytest.warns(TellapartWarning, match=r"no captions.*c\.jpg"):
        dataset = read_dataset(tmp_path)
    assert dataset.references == {"a.JPG": ["a café", "a bar"], "train/b.png": ["a dog"]}
    assert dataset.split("train").ids == ["train/b.png"]
    assert as_results(tmp_path) == {"a.JPG": "a café a bar", "train/b.png": "a dog"}
    save("a.png")
    with pytest.raises(DataError, match=r"share one caption file: a\.JPG and a\.png"):
        read_dataset(tmp_path)


def test_the_one_file_with_captions_is_chosen_and_rivals_are_listed(save, tmp_path):
    save("pets.csv", "image,caption\na.jpg,a cat\n")
    save("licences.csv", "image,licence\na.jpg,CC BY\n")
    save("notes.txt", "Taken in May.")
    save("settings.json", {"model": "small"})
    save("out/captions/baseline.json", [{"image_id": "a.jpg", "caption": "a thing"}])
    assert read_dataset(tmp_path).references == {"a.jpg": ["a cat"]}
    save("pets_v2.csv", "image,caption\na.jpg,a tabby\n")
    with pytest.raises(DataError, match=r"several files.*pets\.csv, pets_v2\.csv"):
        read_dataset(tmp_path)


def test_a_damaged_part_is_not_passed_over(save, tmp_path):
    save("train.json", '{"images": [')
    save("val.json", coco((1, "a.jpg")))
    with pytest.raises(DataError, match=r"train\.json, line 1"):
        read_dataset(tmp_path)


def test_a_folder_without_captions_says_what_to_add(save, tmp_path):
    save("a.jpg")
    with pytest.raises(DataError, match=r"no captions that can be read. Add a captions\.csv"):
        read_dataset(tmp_path)


def test_images_are_found_whatever_the_case_accents_slashes_or_extension(save, tmp_path):
    names = ["IMG_1.jpg", "café.jpg", r"C:\old\x.jpg", "y", "z.jpg", "42"]
    files = ["img_1.JPG", "cafe\u0301.jpg", "x.jpg", "y.png", "z.webp", "000000000042.jpg"]
    for file in files:
        save(f"photos/{file}")
    path = save("captions.json", dict.fromkeys(names, "a cat"))
    assert [file for _, file in found(path, tmp_path / "photos").values()] == files


def test_a_missing_image_is_never_taken_for_its_namesake(save, tmp_path):
    names = ["cats/1.jpg", "dogs/1.jpg", "7.jpg", "07.jpg", "test/2.jpg"]
    for name in ("dogs/1.jpg", "7.jpg", "train/2.jpg", "a/3.jpg", "other/3.jpg"):
        save(f"images/{name}", name)
    dataset = read_dataset(save("captions.json", dict.fromkeys(names, "a pet")))
    with pytest.warns(TellapartWarning, match=r"not found: cats/1.jpg, 07.jpg, test/2.jpg\."):
        assert locate_images(dataset).ids == ["dogs/1.jpg", "7.jpg"]
    assert locate_images(dataset, required=False).ids == names
    with pytest.raises(DataError, match=r"3\.jpg could mean several pictures: images/a/3"):
        locate_images(read_dataset(save("captions.json", {"3.jpg": "a pet"})))


def test_one_file_under_two_names_is_reported(save):
    save("a.jpg")
    dataset = read_dataset(save("captions.csv", "image,caption\na.jpg,a cat\n./a.jpg,a tabby\n"))
    with pytest.warns(TellapartWarning, match=r"two names.*a\.jpg and \./a\.jpg"):
        locate_images(dataset)


def test_images_elsewhere(save, tmp_path):
    path = save("here/captions.csv", "image,caption\na.jpg,a cat\n")
    save("there/a.jpg")
    with pytest.raises(DataError, match=r"None of the images .* a\.jpg"):
        found(path, tmp_path)
    assert found(path, tmp_path, folder=tmp_path / "there") == {"a.jpg": (None, "there/a.jpg")}
    (tmp_path / "here/linked").symlink_to(tmp_path / "there")
    (tmp_path / "here/loop").symlink_to(tmp_path / "here")
    assert found(path, tmp_path) == {"a.jpg": (None, "here/linked/a.jpg")}
