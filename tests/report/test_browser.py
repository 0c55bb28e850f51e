"""The report, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tellapart.report.page import write_caption_report
from tellapart.similar import SimilarSets
from tellapart.workflows.report import make_report
from tests.chromium import PHONE, fits_the_screen
from tests.report.material import MARKUP, ODD_FILE, make_material


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    return make_material(tmp_path_factory.mktemp("material"))


@pytest.fixture(scope="module")
def written(material, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path.as_uri(), make_report(
        material.data, material.results, path, similar=material.similar
    )


def targets(page):
    return page.locator("article th:first-of-type .name").all_text_contents()


def test_the_gallery_is_searched_and_sorted_by_keyboard(page, written):
    address, scores = written
    exact = {image: own["ciderbtw"] for image, own in scores.systems[1].per_image.items()}
    page.goto(address)
    expect(page.locator("#status")).to_have_text("14 sets, 12 shown")
    page.locator("#more").press("Enter")
    expect(page.locator("article").nth(12)).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("BLUE dog")
    assert targets(page) == ["blue-dog.jpg"]
    card = page.locator("article")
    assert card.locator("tbody tr:first-child .twin").first.text_content() == "same as 2 others"
    # The red dog's caption says purple, which nobody saw; so that is not marked.
    assert card.locator("tbody mark").all_text_contents() == ["blue", "pink"]
    assert card.locator(".between").nth(3).text_content() == f"{exact['blue-dog.jpg']:.1f}"
    assert card.locator(".weight").first.text_content() == "0.75"

    page.fill("#search", "")
    page.keyboard.press("Tab")
    old, new = (
        {i: own["cider"] * (100 + own["cider_pick"]) / 200 for i, own in system.per_image.items()}
        for system in scores.systems
    )
    gains = {image: new[image] - old[image] for image in old}
    page.keyboard.press("ArrowDown")  # most improved
    expected = sorted((gain for gain in gains.values() if gain >= 5), reverse=True)[:12]
    assert len(expected) == 12
    assert list(map(gains.get, targets(page))) == pytest.approx(expected, abs=0.02)
    page.keyboard.press("ArrowDown")  # most worsened
    assert set(targets(page)) == {image for image, gain in gains.items() if gain <= -5}
    page.keyboard.press("ArrowDown")  # most confusable
    expected = sorted(exact.values(), reverse=True)[:12]
    assert list(map(exact.get, targets(page))) == pytest.approx(expected, abs=0.02)
    page.keyboard.press("ArrowDown")  # identical captions
    assert targets(page) == []
    page.select_option("#system", "bland")
    assert len(targets(page)) == 12


def test_nonsense_leads_the_worsened_and_is_never_improved(page, material, tmp_path):
    ruined = list(material.references)[::3]
    mixed = material.systems["<i>exact"] | dict.fromkeys(ruined, "zorp the blim")
    mixed[ODD_FILE] = "a train"  # worse too, but not ruined
    systems = {"bland": material.systems["bland"], "mixed": mixed}
    make_report(material.data, systems, tmp_path / "r.html", similar=material.similar)
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#merit")).to_contain_text("go by Distinct CIDEr")
    page.select_option("#order", "worsened")
    assert set(targets(page)[: len(ruined)]) == set(ruined)
    page.select_option("#order", "improved")
    assert set(targets(page)) == set(mixed) - {*ruined, ODD_FILE}


def test_without_references_invented_words_are_marked(page, tmp_path):
    old = {"1": "\U0001f32d A hot dog and a dog.", "2": "A cat."}
    new = {"1": "A hot dog.", "2": "zorp"}
    objects = {"1": ["hot dog"], "2": ["cat"]}
    out = tmp_path / "r.html"
    make_report({"old": old, "new": new}, out=out, no_references=True, objects=objects)
    page.goto(out.as_uri())
    assert page.locator("article .invented").all_text_contents() == ["dog"]
    assert old["1"] in page.locator(".words").all_text_contents()
    for order, image in ("improved", "1"), ("worsened", "2"):
        page.select_option("#order", order)
        assert targets(page) == [image]


def test_on_a_phone_the_report_fits_and_markup_stays_text(page, written):
    page.set_viewport_size(PHONE)
    page.goto(written[0])
    page.fill("#search", "onerror=")
    assert targets(page) == [ODD_FILE]
    assert page.locator(".words").all_text_contents().count(MARKUP) == 2
    expect(page.locator(".scores th").nth(1)).to_have_text("<i>exact")
    for picture in page.locator("img").all():
        expect(picture).to_have_js_property("naturalWidth", 48)
    assert page.evaluate("[window.hit, performance.getEntriesByType('resource')]") == [None, []]
    assert fits_the_screen(page)


@pytest.mark.parametrize("has_sets", [False, True])
def test_a_caption_report_shows_each_image(page, material, tmp_path, has_sets):
    captions = material.systems["<i>exact"]
    paths = {name: material.data / name for name in captions}
    similar = SimilarSets(material.neighbours, "image") if has_sets else None
    write_caption_report(
        tmp_path / "report.html", paths, captions, similar, {"red-dog.jpg": MARKUP}
    )
    page.goto((tmp_path / "report.html").as_uri())
    page.fill("#search", "purple")
    expect(page.locator("img")).to_have_count(3 if has_sets else 1)
    assert page.locator(".words").first.text_content() == captions["red-dog.jpg"]
    assert page.locator(".note").all_text_contents() == [MARKUP]
    assert page.locator("article mark").all_text_contents()[:1] == ["purple"] * has_sets
