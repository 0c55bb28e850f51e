import json
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from tellapart.core.errors import DataError, TellapartWarning
from tellapart.data import align_results, as_references, as_results, locate_images, read_dataset


def test_flickr8k(shared_data):
    with pytest.warns(TellapartWarning, match=r"2258277193_586949ec62\.jpg\.1"):
        dataset = locate_images(read_dataset(shared_data / "flickr8k"))
    sizes = Counter(example.split for example in dataset.examples)
    assert sizes == {"train": 6000, "val": 1000, "test": 1000, None: 91}
    assert {len(example.captions) for example in dataset.examples} == {5}
    kaggle = read_dataset(shared_data / "layouts/kaggle_captions.txt").references
    assert kaggle.items() <= dataset.references.items()


def test_expert_ratings_are_not_captions(shared_data):
    with pytest.raises(DataError, match="which field holds the references"):
        read_dataset(shared_data / "flickr8k/ExpertAnnotations.txt")


def test_coco(shared_data):
    path = shared_data / "coco/karpathy_test.json"
    expected = defaultdict(list)
    for row in json.loads(path.read_bytes())["annotations"]:
        expected[str(row["image_id"])].append(row["caption"].replace("\n", " ").split())
    dataset = as_references(path)
    assert {e.id: [c.split() for c in e.captions] for e in dataset.examples} == expected
    blip = read_dataset(shared_data / "layouts/blip_coco_test.json")
    assert blip.ids == dataset.ids[:40]
    magic = as_results(shared_data / "coco/outputs/magic.json")
    with pytest.raises(DataError, match="no caption for 18 images"):
        align_results(magic, dataset, name="magic")
    assert len(align_results(magic, dataset, name="magic", subset=True)) == 4982


@pytest.mark.parametrize(
    ("name", "images", "captions"),
    [
        ("flickr30k_results.csv", 1, 5),
        ("karpathy_dataset.json", 52, 260),
        ("metadata.jsonl", 50, 50),
    ],
)
def test_other_layouts(shared_data, name, images, captions):
    references = read_dataset(shared_data / "layouts" / name).references
    assert (len(references), sum(map(len, references.values()))) == (images, captions)


def test_reading_needs_neither_numpy_nor_pillow():
    check = "import sys, tellapart.data; assert not {'numpy', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
