import base64
import io
from unittest.mock import patch

import pytest
from PIL import Image

from tellapart.core.errors import TellapartWarning
from tellapart.web.report.gallery import Entry, build_gallery, to_script_json
from tellapart.web.report.thumbnails import thumbnail
from tests.web.report.material import noise

IDS = [str(number) for number in range(34)]


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("images") / "photo.png"
    noise(0, (12, 9)).resize((200, 150), Image.Resampling.BICUBIC).save(path)
    return path


def entries(path=None, caption="a dog"):
    return {i: Entry(i, path, [IDS[int(i) - 1], IDS[int(i) - 7]], [caption]) for i in IDS}


def within(room, entries):
    with patch("tellapart.web.report.gallery.MOST_BYTES", room):
        return build_gallery(entries, IDS)


def names(gallery):
    return [[gallery.images[place]["name"] for place in members] for members in gallery.sets]


def size(gallery):
    return len(to_script_json([gallery.images, gallery.sets]))


def width(gallery):
    return Image.open(io.BytesIO(base64.b64decode(gallery.images[0]["picture"]))).width


def test_the_order_depends_on_neither_the_captions_nor_the_files_order():
    order = names(build_gallery(entries(), IDS))
    assert order == names(build_gallery(entries(caption="a cat"), IDS[::-1]))
    assert [members[0] for members in order] not in (IDS, sorted(IDS))
    assert order[:5] == names(build_gallery(entries(), IDS, sample=5))


def test_pictures_shrink_before_sets_are_left_out(photo):
    roomy = build_gallery(entries(photo), IDS)
    room = len(IDS) * (len(thumbnail(photo, 128)) + 500)
    tight = within(room, entries(photo))
    assert names(tight) == names(roomy)
    assert width(tight) < width(roomy) == 200
    assert size(tight) <= room

    sample = within(room // 2, entries(photo))
    assert 0 < len(sample.sets) < sample.total == 34
    assert names(sample) == names(roomy)[: len(sample.sets)]
    assert size(sample) <= room // 2
    assert not sample.missing


def test_text_alone_is_sampled_too_when_it_does_not_fit():
    gallery = within(20_000, entries(caption="é<" * 100))
    assert 0 < len(gallery.sets) < 34
    assert size(gallery) <= 20_000


def test_a_damaged_image_is_named_and_its_text_stays(tmp_path):
    (tmp_path / "broken.jpg").write_text("not a picture")
    broken = Entry("broken.jpg", tmp_path / "broken.jpg", [], ["a dog"])
    with pytest.warns(TellapartWarning, match=r"broken\.jpg"):
        gallery = build_gallery({"1": broken}, ["1"])
    assert (gallery.images[0].get("picture"), gallery.images[0]["captions"]) == (None, ["a dog"])
