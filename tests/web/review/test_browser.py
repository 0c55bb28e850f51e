"""Whole reviews, in headless Chromium. What is on disk must be what was seen and meant."""

import json
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from tellapart.core.errors import ModelError
from tellapart.web.review.record import RECORD
from tests.chromium import fits_the_screen
from tests.web.review.conftest import CAPTIONS, Judge

ALL_SHOWN = "() => [...document.images].every((image) => image.complete)"


class Owner:
    def __init__(self, page, photos):
        self.page, self.photos = page, photos

    def open(self, link, first="green"):
        self.page.goto(str(link))
        self.looks_at(first)

    def looks_at(self, colour, *, is_loaded=True):
        expect(self.page.locator("#about")).to_contain_text(f"{colour}.png")
        expect(self.page.locator("#picture img")).to_have_js_property("complete", is_loaded)
        self.page.wait_for_timeout(400)  # an approval any sooner is the second half of a double tap

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def is_told(self, selector, words):
        expect(self.page.locator(selector)).to_contain_text(words)

    def edits(self):
        texts = {f"{file.stem}.png": file.read_text().strip() for file in self.photos.glob("*.txt")}
        return {name[:-4]: text for name, text in texts.items() if text != CAPTIONS.get(name, "")}

    def approved(self):
        record = self.photos / RECORD
        captions = json.loads(record.read_text())["captions"] if record.exists() else {}
        return {name[:-4] for name, states in captions.items() if "approved" in states.values()}


@pytest.fixture
def owner(page, photos):
    yield Owner(page, photos)
    page.unroute_all(behavior="ignoreErrors")
    page.goto("about:blank")


def test_the_whole_job_by_keys(owner, reviewing, models):
    page = owner.page
    owner.open(reviewing(owner.photos, check=True).base_url)
    owner.is_told("#count", "0 of 7 done · about 2 false captions left")  # .9 + .4 + .4 + .35
    expect(page.locator("#marks mark")).to_have_text("pink")
    owner.is_told("#verdict", "Does not tell it from gold.png")
    expect(page.locator("#alike button")).to_contain_text([CAPTIONS["gold.png"], "A blue mug."])
    expect(page.locator("#picture img")).to_have_js_property("naturalWidth", 64)

    owner.press("e")
    page.keyboard.type("green")  # over the doubtful word; g and e are keys of the page too
    owner.is_told("#verdict", "Tells it apart by “green”")
    owner.is_told("#about", "Not saved75% sure")
    assert owner.edits() == {}
    owner.press("Enter", "Enter")
    owner.looks_at("navy")
    assert (owner.edits(), owner.approved()) == ({"green": "A green mug."}, {"green"})

    owner.is_told("#verdict", "The same caption as teal.png")
    owner.press("1", "Enter")
    owner.looks_at("teal")
    assert owner.edits()["navy"] == "A navy cup."
    owner.press("u")
    owner.looks_at("navy")
    assert (owner.edits(), owner.approved()) == ({"green": "A green mug."}, {"green"})
    owner.press("ArrowLeft")
    owner.is_told("#about", "green.png✓ Approved")
    owner.press("ArrowRight", "1", "Escape", "ArrowRight", "ArrowRight")
    for colour in "gold", "blue", "red":
        owner.looks_at(colour)
        owner.press("Enter")
    owner.looks_at("white")
    owner.press("Enter")  # there is nothing to approve, so it starts the edit
    page.keyboard.type("A white mug.\n")
    owner.is_told("#end", "end of this list")
    owner.is_told("#count", "5 of 7 done · about 1 false caption left")
    assert owner.edits() == {"green": "A green mug.", "white": "A white mug."}

    owner.open(reviewing(owner.photos).base_url, first="navy")  # a later review


def test_on_a_phone_a_double_tap_approves_one(owner, reviewing):
    size, browser = {"width": 360, "height": 640}, owner.page.context.browser
    with browser.new_page(viewport=size, has_touch=True, is_mobile=True) as page:
        phone = Owner(page, owner.photos)
        phone.open(reviewing(owner.photos).base_url)
        assert fits_the_screen(page)
        for part in "#picture", "#text", "#approve":
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        page.get_by_text("A green cup.").tap()
        box = page.locator("#approve").bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        phone.looks_at("navy")
        assert page.locator("#approve").bounding_box() == box
        page.locator("#alike button").first.tap()
        phone.looks_at("teal")
        page.locator("#back").tap()
        phone.looks_at("navy")
        page.locator("#view").tap()
        assert fits_the_screen(page)
        page.wait_for_timeout(400)
        page.wait_for_function(ALL_SHOWN)
        page.get_by_role("button", name="More").tap()  # cards below the screen are not approved
        page.wait_for_function("() => scrollY > 0")
    assert (owner.edits(), owner.approved()) == ({"green": "A green cup."}, {"green"})


def test_the_grid_the_filters_and_a_replacement_by_mouse(owner, reviewing):
    def listed():
        return page.locator("#grid label").evaluate_all("all => all.map((one) => one.title[0])")

    page = owner.page
    owner.open(reviewing(owner.photos).base_url)
    page.click("#view")
    expected = {
        "Doubtful": "ntg",
        "Shares a caption": "nt",
        "Has none": "w",
        "Not reviewed": "rbgntgw",
    }
    for name, initials in expected.items():
        page.select_option("#filter", name)
        assert "".join(listed()) == initials
    page.get_by_title("blue.png").click(delay=400)
    page.wait_for_function(ALL_SHOWN)
    page.get_by_role("button", name="Approve 2").click()
    owner.is_told("#status", "Saved 2 captions")
    assert owner.approved() == {"red", "gold"}

    page.click("#view")
    owner.looks_at("blue")  # it was unticked
    page.click("#view")
    page.select_option("#filter", "All")
    page.fill("#search", "a red MUG")
    assert listed() == ["r"]
    page.fill("#search", "mug")
    page.fill("#replacement", "$& cup")
    page.click("#replace")
    owner.is_told("#question", "Replace in 6 captions")
    expect(page.locator("#rows del")).to_have_text(["mug"] * 6)
    owner.press("Enter")
    page.click("#no")
    assert owner.edits() == {}
    page.click("#replace")
    page.click("#yes")
    owner.is_told("#status", "Saved 6 captions")
    assert owner.edits()["red"] == "A red $& cup and a mugful."
    owner.is_told("#grid", "A gold $& cup on a <b>shelf</b>.")
    assert owner.approved() == {"red", "gold"}
    page.click("#undo")
    owner.is_told("#grid", "A red mug and")
    assert (owner.edits(), owner.approved()) == ({}, {"red", "gold"})


@pytest.mark.parametrize(("button", "kept"), [("#no", "Theirs."), ("#yes", "A green cup.")])
def test_another_programs_change_is_shown_beside_hers(owner, reviewing, button, kept):
    owner.open(reviewing(owner.photos).base_url)
    (owner.photos / "green.txt").write_text("Theirs.")
    owner.press("1", "Enter")
    owner.is_told("#rows", "On disk: Theirs.Yours: A green cup.")
    owner.press("Enter")
    assert owner.edits() == {"green": "Theirs."}
    owner.page.click(button)
    expect(owner.page.locator("#text")).to_have_value("A mug." if button == "#yes" else kept)
    assert owner.edits() == {"green": kept}


def test_a_second_tab_cannot_approve_a_text_that_it_did_not_show(owner, reviewing):
    owner.open(link := reviewing(owner.photos).base_url)
    with owner.page.context.browser.new_page() as tab:
        other = Owner(tab, owner.photos)
        other.open(link)
        other.press("1", "Enter")
        owner.is_told("#count", "1 of 7 done")
    owner.press("Enter")
    owner.is_told("#rows", "On disk: A green cup.Yours: A pink mug.")
    assert owner.edits() == {"green": "A green cup."}


def test_nothing_is_approved_before_its_picture_shows(owner, reviewing):
    held = []
    owner.page.route("**/pictures/2", lambda route: held.append(route))
    owner.page.goto(str(reviewing(owner.photos).base_url), wait_until="commit")
    owner.looks_at("green", is_loaded=False)
    owner.press("Enter")
    owner.looks_at("green", is_loaded=False)
    assert owner.approved() == set()
    held.pop().continue_()
    owner.looks_at("green")
    owner.press("Enter")
    owner.looks_at("navy")


def test_a_reload_and_a_lost_reply_lose_nothing(owner, reviewing):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page = owner.page
    owner.open(reviewing(owner.photos).base_url)
    owner.press("ArrowRight", "e")
    page.keyboard.type(" Navy.")
    page.reload()
    owner.looks_at("navy")
    expect(page.locator("#text")).to_have_value("A mug. Navy.")
    assert owner.edits() == {}
    page.route("**/changes", lose_the_reply, times=1)
    owner.press("Enter")
    owner.is_told("#trouble", "may not be saved")
    owner.looks_at("navy")
    owner.press("Enter")
    owner.is_told("#status", "Saved navy.png")
    assert (owner.edits(), owner.approved()) == ({"navy": "A mug. Navy."}, {"navy"})


def test_it_edits_while_the_models_load_and_when_they_cannot(owner, reviewing, models):
    def fail(*_):
        may_fail.wait(60)
        raise ModelError("The hub is out of reach.")

    may_fail, models.open_reviewer = threading.Event(), fail
    owner.open(reviewing(owner.photos, check=True).base_url)
    owner.press("1")
    owner.is_told("#verdict", "The models are loading")
    owner.press("Enter")
    owner.looks_at("navy")
    may_fail.set()
    owner.press("1")
    owner.is_told("#trouble", "saved unchecked. The hub is out of reach.")
    owner.press("Enter")
    owner.looks_at("teal")
    assert owner.edits() == {"green": "A green cup.", "navy": "A navy cup."}


def test_late_verdicts_reorder_only_what_is_still_to_come(owner, reviewing, models):
    def load(*_):
        may_load.wait(60)
        return Judge()

    may_load, models.open_reviewer = threading.Event(), load
    for colour in "green", "navy", "teal", "red":
        (owner.photos / f"{colour}.txt").write_text(f"One {colour.replace('red', 'pink')} mug.")
    owner.open(reviewing(owner.photos, check=True).base_url)
    owner.is_told("#count", "4 not checked")
    may_load.set()
    expect(owner.page.locator("#count")).not_to_contain_text("not checked")
    owner.looks_at("green")
    owner.press("ArrowRight")
    owner.looks_at("red")


def test_the_command_needs_no_torch_and_a_kill_loses_nothing(owner):
    program = "import sys; sys.modules['torch'] = None; from tellapart.cli.main import main; main()"
    command = [sys.executable, "-c", program, "review", owner.photos, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            owner.open(process.stdout.readline().strip())
            owner.press("1")
            owner.is_told("#trouble", "torch is not installed")
            owner.press("Enter")
            owner.is_told("#status", "Saved green.png")
        finally:
            process.kill()
    assert (owner.edits(), owner.approved()) == ({"green": "A green cup."}, {"green"})
    owner.is_told("#trouble", "does not answer")
    owner.looks_at("navy")
    owner.press("1", "Enter")
    owner.is_told("#status", "Not saved")
    expect(owner.page.locator("#text")).to_have_value("A navy cup.")
