"""The report, in headless Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

import tellapart
from tellapart.api.report import make_report
from tellapart.similar import SimilarSets
from tellapart.web.report.page import write_caption_report
from tests.chromium import PHONE, fits_the_screen
from tests.recipes import quick
from tests.web.report.material import MARKUP, ODD_FILE, gallery_data, make_material, noise

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    return make_material(tmp_path_factory.mktemp("material"))


@pytest.fixture(scope="module")
def written(material, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    scores = make_report(material.data, material.results, path, similar=material.similar)
    return (
        path.as_uri(),
        scores,
        {one["name"]: one["merits"] for one in gallery_data(path)["images"]},
    )


@pytest.fixture(autouse=True)
def fresh_visit(page):
    page.goto("about:blank")  # a reload would keep the last test's controls


def targets(page):
    return page.locator("article th:first-of-type .name").all_text_contents()


def test_the_gallery_is_searched_and_sorted_by_keyboard(page, written):
    address, scores, merits = written
    exact = {image: own["ciderbtw"] for image, own in scores.systems[1].per_image.items()}
    page.goto(address)
    expect(page.locator("#status")).to_have_text("14 sets, 12 shown")
    page.locator("#more").press("Enter")
    expect(page.locator("article").nth(12)).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("BLUE grass")
    assert targets(page) == ["blue-dog.jpg"]
    card = page.locator("article")
    assert card.locator("tbody tr:first-child .twin").first.text_content() == "same as 2 others"
    # The red dog's caption says purple, which nobody saw; so that is not marked.
    assert card.locator("tbody mark").all_text_contents() == ["blue", "pink"]
    expect(card.locator(".between").nth(3)).to_have_text(f"CIDErBtw {exact['blue-dog.jpg']:.1f}")

    page.fill("#search", "")
    page.keyboard.press("Tab")
    gains = {image: new - old for image, (old, new) in merits.items()}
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
    expect(page.locator("#status")).to_have_text("0 of 14 sets match, 0 shown. “bland” has 14")
    page.select_option("#system", "bland")
    assert len(targets(page)) == 12


def test_nonsense_leads_the_worsened_and_is_never_improved(page, material, tmp_path):
    ruined = list(material.references)[::3]
    mixed = material.systems["<i>exact"] | dict.fromkeys(ruined, "zorp the blim")
    mixed[ODD_FILE] = "a train"  # worse too, but not ruined
    systems = {"bland": material.systems["bland"], "mixed": mixed}
    make_report(material.data, systems, tmp_path / "r.html", similar=material.similar)
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#merit")).to_contain_text("go by merit")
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
    page.fill("#search", "onerror= script")
    assert targets(page) == [ODD_FILE]
    assert page.locator(".words").all_text_contents().count(MARKUP) == 2
    expect(page.locator(".scores .system").nth(1)).to_have_text("<i>exact")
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


def open_captions(page, folder, captions):
    """A report in which every image is a look-alike of all the others."""
    paths = {name: folder / name for name in captions}
    for name, path in paths.items():
        noise(name).save(path)
    sets = {name: [other for other in captions if other != name] for name in captions}
    write_caption_report(folder / "r.html", paths, captions, SimilarSets(sets, "image"))
    page.goto((folder / "r.html").as_uri())


def target_cell(page, name):
    return page.get_by_role("article", name=name, exact=True).locator("tbody td").first


def test_the_worsened_are_counted_and_each_shows_its_change(page, written):
    address, _, merits = written
    old, new = ({image: own[system] for image, own in merits.items()} for system in (0, 1))
    page.goto(address)
    page.select_option("#order", "worsened")
    worse = [image for image in old if new[image] <= old[image] - 5]
    assert sorted(targets(page)) == sorted(worse) != []
    expect(page.locator("#status")).to_contain_text(f"{len(worse)} of 14 sets got worse")
    lines = page.locator("article .change").all_text_contents()
    for image, line in zip(targets(page), lines, strict=True):
        shown = [float(number) for number in re.findall(r"\d+\.\d", line)]
        assert line.startswith("−")
        assert shown == pytest.approx([old[image] - new[image], old[image], new[image]], abs=0.07)


def test_after_back_the_controls_and_the_cards_are_as_they_were(page, written):
    page.goto(written[0])
    page.fill("#search", "dog")
    shuffled = targets(page)
    page.select_option("#order", "confusable")
    page.select_option("#system", "bland")
    page.select_option("#order", "name")
    page.get_by_role("link", name="Gallery").click()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#order")).to_have_value("name")
    expect(page.locator("#search")).to_have_value("dog")
    expect(page.locator("#system option:checked")).to_have_text("bland")
    assert targets(page) == sorted(shuffled) != shuffled


def test_the_chosen_system_stays_through_every_order(page, written):
    page.goto(written[0])
    page.select_option("#order", "worsened")
    worsened = set(targets(page))
    page.select_option("#system", "bland")
    for key in ["ArrowDown"] * 3 + ["ArrowUp"] * 4:
        page.press("#order", key)
        expect(page.locator("#system option:checked")).to_have_text("bland")
    expect(page.locator("#order")).to_have_value("improved")
    assert set(targets(page)) == worsened  # what its rival lost, the first system gains


def test_search_finds_whole_words_and_phrases_and_marks_them(page, tmp_path):
    captions = {
        "a.png": "A cat, and a dog 's red ball.",
        "b.png": "A dog catching a ball that is red",
        "2.png": "كَلْبٌ أسود",
        "c.png": "Outside a cafe\u0301",
        "COCO_000391895.png": "一只黑猫 \U0001f408",
    }
    open_captions(page, tmp_path, captions)
    for query, found, marked in [
        ("cat", "a", {"cat"}),
        ("DOG,", "ab", {"dog"}),
        ("red ball", "ab", {"red", "ball"}),
        ('"red ball"', "a", {"red ball"}),
        ("“ball that", "b", {"ball that"}),
        ("dog's", "a", {"dog 's"}),
        ("caf\u00e9", "c", {"cafe\u0301"}),
        ("cafe", "c", {"cafe\u0301"}),
        ("黑猫 \U0001f408", "C", {"黑猫", "\U0001f408"}),
        ('"ball a"', "", set()),
        ("2 كلب", "", set()),
        ("3 猫", "", set()),
        ("a dog", "ab", {"A", "a", "dog"}),
        ("كلب", "2", {"كَلْبٌ"}),
        ("91895", "2Cabc", {"91895"}),
    ]:
        page.fill("#search", query)
        assert "".join(sorted(name[0] for name in targets(page))) == found, query
        pieces = page.locator("article :is(.words, .name):has(.hit)").evaluate_all(
            """texts => texts.map(text => [...text.childNodes].map(part =>
                part.matches?.('.hit, :has(.hit)') ? part.textContent : '|').join(''))"""
        )
        assert set("|".join(pieces).split("|")) - {""} == marked, query
    page.fill("#search", "b.png")
    assert targets(page)[0] == "b.png"  # before the sets in which it is a look-alike
    assert len(targets(page)) == 5


def test_on_a_phone_names_and_words_are_whole_and_the_target_stays(page, tmp_path):
    names = [f"225827719{n}_586949ec62.jpg" for n in range(6)]
    page.set_viewport_size({"width": 390, "height": 844})
    open_captions(page, tmp_path, dict.fromkeys(names, "skateboarders"))
    card = page.locator("article").first
    assert card.locator(".name").evaluate_all("n => n.every(e => e.scrollWidth <= e.clientWidth)")
    lines = card.locator(".name").first.locator("span").all_inner_texts()
    assert lines[1:] == ["586949ec62.jpg"]
    assert card.locator(".words").evaluate_all("w => w.every(e => e.clientHeight < 25)")
    card.locator(".scroll").evaluate("table => table.scrollBy(10000, 0)")
    target, *_, last = (picture.bounding_box() for picture in card.locator("img").all())
    assert 0 < target["x"] < target["x"] + target["width"] < last["x"] < 390 - last["width"]
    assert card.locator(".words").first.bounding_box()["x"] == target["x"]


def test_a_long_caption_is_folded_until_it_is_asked_for(page, tmp_path):
    long = "a dog runs across the field " * 50 + "to a zebra"
    open_captions(page, tmp_path, {"long.png": long} | {f"{n}.png": "a cat" for n in range(5)})
    cell = target_cell(page, "long.png")
    assert cell.bounding_box()["height"] < 170
    assert long.startswith(cell.locator(".words").inner_text() + " ")
    dots = "text => ['::before', '::after'].map(e => getComputedStyle(text, e).content != 'none')"
    assert cell.locator(".words").evaluate(dots) == [False, True]
    cell.get_by_role("button", name="Show all").press("Enter")
    assert cell.locator(".words").inner_text() == long
    cell.get_by_role("button", name="Show less").click()
    assert cell.bounding_box()["height"] < 170
    page.fill("#search", "zebra")
    expect(cell.locator(".hit")).to_be_visible()
    assert cell.bounding_box()["height"] < 170
    assert long.endswith(" " + cell.locator(".words").inner_text())
    assert cell.locator(".words").evaluate(dots) == [True, False]


def test_missing_pictures_and_overlong_captions_are_told_in_both_places(page, tmp_path, command):
    material = make_material(tmp_path)
    for name in list(material.references)[:11]:
        (material.data / name).unlink()
    wordy = dict.fromkeys(material.references, "a dog and a train " * 12)
    (tmp_path / "wordy.json").write_text(json.dumps(wordy))
    out = tmp_path / "r.html"
    systems = material.results[0], tmp_path / "wordy.json"
    outcome = command("report", material.data, *systems, "--out", out)
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(out.as_uri())
    table = page.get_by_role("table", name="Main scores")
    expect(table).to_contain_text("lengths too unlike to judge")
    assert fits_the_screen(page)
    for message in "11 of the gallery's 14 pictures are missing", "a typical caption has 60 words":
        assert message in outcome.err
        expect(page.get_by_text(message)).to_be_visible()


def test_emoji_tell_captions_apart_and_parts_of_words_are_not_marked(page, tmp_path):
    captions = {
        "1.png": "\U0001f436",
        "2.png": "\U0001f431",
        "3.png": "!!!",
        "4.png": "a dog 's 'ball' ca n't roll",
        "5.png": "A cow.",
        "6.png": "a cow",
    }
    open_captions(page, tmp_path, captions)
    badges = [target_cell(page, name).locator(".twin").count() for name in captions]
    assert badges == [0, 0, 0, 0, 1, 1]
    assert target_cell(page, "4.png").locator("mark").all_text_contents() == ["dog", "ball", "roll"]


@pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")  # tiny models babble
def test_a_runs_report_explains_each_row_column_and_name(page, scenes, tmp_path):
    tellapart.run(scenes, tmp_path, settings=quick(images_per_step=48), seeds=2)
    page.goto((tmp_path / "report.html").as_uri())
    meanings = page.locator(".scores th small").all_text_contents()
    assert len(meanings) == page.locator(".scores th").count() > 20
    assert all(len(meaning.split()) > 3 for meaning in meanings)
    names, texts = (page.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
    terms = dict(zip(names, texts, strict=True))
    assert list(terms) == ["Reference", "Look-alike", "The judge", "xe", "rl"]
    assert "“vsepp” (VSE++), a small model" in terms["The judge"]
    assert terms["xe"].startswith("Cross-entropy")
    assert terms["rl"].startswith("Reinforcement learning")
    expect(page.locator(".by-seed").first).to_have_text(re.compile(r"by seed: [\d.]+, [\d.]+"))


def open_report(page, material, folder, systems):
    out = folder / "r.html"
    scores = make_report(material.data, systems, out, similar=material.similar, overwrite=True)
    page.goto(out.as_uri())
    return scores


@pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")  # of their length
@pytest.mark.parametrize("order", [1, -1])
def test_long_true_captions_do_not_lose_to_bland_ones(page, material, tmp_path, order):
    joined = {
        image: " ".join((". ".join(own[:3]).split() * 5)[:70])
        for image, own in material.references.items()
    }
    systems = dict([("bland", material.systems["bland"]), ("joined", joined)][::order])
    scores = open_report(page, material, tmp_path, systems)
    assert scores["joined"]["cider"] < 1 < scores["bland"]["cider"]
    expect(page.locator("#finding strong")).to_contain_text("Nothing here measures")
    expect(page.locator("#finding")).to_contain_text("“joined” are far longer than the references")
    assert page.locator(".scores :is(.better, .worse)").count() == 0
    assert page.get_by_text("Accuracy against distinctiveness").count() == 0
    page.select_option("#order", "worsened")
    page.select_option("#system", "joined")
    assert targets(page) == []
    page.select_option("#order", "improved")
    expect(page.locator("#status")).to_contain_text("14 of 14 sets got better")


def test_a_true_telling_detail_improves_and_a_false_one_worsens(page, material, tmp_path):
    bland, dogs = material.systems["bland"], [i for i in material.references if "dog" in i]
    detailed = {
        image: f"{text} that is {image.split('-')[0] if image in dogs else 'beside a purple zebra'}"
        for image, text in bland.items()
    }
    open_report(page, material, tmp_path, {"bland": bland, "detailed": detailed})
    for order, expected in ("improved", set(dogs)), ("worsened", bland.keys() - {*dogs, ODD_FILE}):
        page.select_option("#order", order)
        assert set(targets(page)) == expected


def test_true_captions_are_not_worse_than_nonsense_and_a_folded_cost_is_told(
    page, material, tmp_path
):
    true = {image: own[1] for image, own in material.references.items()}
    open_report(
        page, material, tmp_path, {"nonsense": dict.fromkeys(true, "zorp blim"), "true": true}
    )
    assert page.locator(".scores .worse").count() == 0
    expect(page.locator(".caveat")).to_have_text("higher, but so is CIDEr")
    shuffled = {image: " ".join(reversed(text.split())) for image, text in true.items()}
    open_report(page, material, tmp_path, {"true": true, "shuffled": shuffled})
    expect(page.locator("#finding")).to_contain_text("worse by BLEU-2, BLEU-3, BLEU-4, ROUGE-L")


@pytest.mark.parametrize(("width", "count"), [(390, 2), (390, 5), (800, 5), (1280, 5)])
def test_every_systems_name_and_score_is_whole_with_no_swipe(
    page, material, tmp_path, width, count
):
    names = [f"captions_val2014_fakecap_run{number}_results" for number in range(count)]
    page.set_viewport_size({"width": width, "height": 844})
    open_report(page, material, tmp_path, dict.fromkeys(names, material.systems["<i>exact"]))
    assert fits_the_screen(page)
    cells = page.get_by_role("table", name="Main scores").locator("tbody tr:first-child td")
    for cell, name in zip(cells.all(), names, strict=True):
        box, number = cell.bounding_box(), cell.locator("b").bounding_box()
        assert (
            0
            < box["x"]
            <= number["x"]
            < number["x"] + number["width"]
            <= box["x"] + box["width"]
            < width
        )
        assert number["height"] < 30
        assert (name in cell.inner_text()) == (width < 1280)
    assert [
        text.strip() for text in page.locator(".legend").first.locator("li").all_inner_texts()
    ] == names


LONG = "a dog runs across the field " * 30
TOP = "element => Math.round(element.getBoundingClientRect().top)"


def test_shift_tab_never_puts_the_focus_under_the_target(page, tmp_path):
    page.set_viewport_size(PHONE)
    open_captions(page, tmp_path, {f"{n}.png": LONG for n in range(6)})
    page.locator("article").first.locator("button").last.focus()
    for _ in range(5):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").evaluate(
            """button => { const { x, y } = button.getBoundingClientRect();
                return document.elementFromPoint(x + 2, y + 9) === button }"""
        )


def test_the_page_keeps_still_while_a_search_is_typed(page, written):
    page.goto(written[0])
    page.locator("#search").evaluate("box => { box.focus(); box.scrollIntoView() }")
    before = page.locator("#search").evaluate(TOP)
    for key in "blue grass":
        page.keyboard.press(key)
        assert page.locator("#search").evaluate(TOP) == before


def test_show_less_and_back_keep_the_readers_place(page, tmp_path):
    page.set_viewport_size(PHONE)
    open_captions(page, tmp_path, {f"{n}.png": LONG for n in range(20)})
    page.click("#more")
    page.locator("article button").first.click()
    button = page.locator("article").nth(14).locator("button").first
    button.click()
    button.evaluate("button => button.scrollIntoView({ block: 'center' })")
    before = button.evaluate(TOP)
    button.click()
    assert button.evaluate(TOP) == pytest.approx(before, abs=1)
    page.goto("about:blank")
    page.go_back()
    expect(button).to_be_in_viewport()
    assert button.evaluate(TOP) == pytest.approx(before, abs=1)


def test_arabic_is_set_from_the_right(page, tmp_path):
    open_captions(page, tmp_path, {"a.png": "كلب", "b.png": "dog"})
    for name, is_right in ("a.png", True), ("b.png", False):
        cell, word = target_cell(page, name).bounding_box(), target_cell(page, name).locator("mark")
        assert (word.bounding_box()["x"] > cell["x"] + cell["width"] / 2) == is_right


def test_unspaced_scripts_are_marked_by_the_character(page, tmp_path):
    captions = {
        "a.png": "一只黑色的狗",
        "b.png": "一只白色的猫",
        "c.png": "一只白色的猫とケーキ",
        "d.png": "一只白色的dog",
    }
    open_captions(page, tmp_path, captions)
    marked = [target_cell(page, name).locator("mark").all_text_contents() for name in captions]
    assert marked == [["黑", "狗"], [], ["とケーキ"], ["dog"]]


def test_with_a_judge_the_opening_goes_by_its_picks(page, material, tmp_path, tiny, command):
    out = tmp_path / "r.html"
    assert command("report", *material.arguments, "--judge", tiny("siglip"), "--out", out).code == 0
    scores = tellapart.score(
        material.data, material.results, similar=material.similar, judge=str(tiny("siglip"))
    )
    page.goto(out.as_uri())
    picks = [f"{system['lookalike']:.1f}" for system in scores.systems]
    row = page.locator(".scores tr", has_text="the judge picks from its look-alikes")
    assert row.locator("b").all_inner_texts() == picks
    expect(page.locator("#finding")).to_contain_text(f"among its look-alikes, against {picks[0]}%")
    assert "The judge" in page.locator("dt").all_inner_texts()


def test_captions_are_sorted_by_confidence_with_the_unchecked_last(page, material, tmp_path):
    captions = dict(list(material.systems["bland"].items())[:4])
    a, b, c, d = captions
    paths = {name: material.data / name for name in captions}
    write_caption_report(
        tmp_path / "r.html", paths, captions, None, None, {b: 0.9, c: 0.0, d: 0.314}
    )
    page.goto((tmp_path / "r.html").as_uri())
    page.select_option("#order", "doubtful")
    assert page.locator("article .name").all_text_contents() == [c, d, b, a]
    badges = page.locator("article .merit").all_text_contents()
    assert badges == ["Confidence 0.00", "Confidence 0.31", "Confidence 0.90"]


def test_the_caption_command_reports_each_caption_with_its_confidence(
    page, scenes, tmp_path, tiny, command
):
    photos, table, out = sorted(scenes.glob("*.png"))[:4], tmp_path / "t.jsonl", tmp_path / "r.html"
    models = (
        "--model",
        tiny("idefics3"),
        "--listener",
        tiny("siglip"),
        "--checker",
        tiny("blip_vqa"),
    )
    assert (
        command("caption", *photos, *models, "--max-words", 4, "--out", table, "--report", out).code
        == 0
    )
    rows = sorted(
        map(json.loads, table.read_text().splitlines()), key=lambda row: row["confidence"]
    )
    page.set_viewport_size(PHONE)
    page.goto(out.as_uri())
    page.select_option("#order", "doubtful")
    cells = page.locator("article tbody td:first-of-type")
    assert sorted(cells.locator(".words").all_text_contents()) == sorted(
        row["text"] for row in rows
    )
    shown = [float(text.split()[1]) for text in cells.locator(".merit").all_text_contents()]
    assert shown == pytest.approx([row["confidence"] for row in rows], abs=0.006)
    assert fits_the_screen(page)
