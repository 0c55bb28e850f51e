"""The study's pages, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tellapart.study.store import Study
from tellapart.workflows.study import create_study
from tests.chromium import PHONE, fits_the_screen
from tests.report.material import make_material
from tests.study.simulation import served


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    return make_material(tmp_path_factory.mktemp("material"))


def test_a_participant_goes_through_the_four_protocols(page, material, tmp_path):
    marked_up = dict.fromkeys(material.references, "a <b>dog</b> &amp; <!--")
    systems = {"bland": material.systems["bland"], "marked": marked_up}
    create_study(material.data, systems, tmp_path / "study", participants=1, trials=2)
    study = Study(tmp_path / "study")

    def wait_for(done):
        expect(page.locator("#count")).to_have_text(f"{done} of 8 done")

    def answer(done, *keys):
        shown = study.trial(1, done + 1)
        captions = [study.items[shown.target].captions[name] for name in shown.systems]
        assert page.locator(".caption span").all_text_contents() == captions
        assert fits_the_screen(page)
        for key in keys:
            page.keyboard.press(key)
        page.keyboard.press("Enter")
        wait_for(done + 1)

    with served(study) as (_, [link]):
        page.goto(link)
        wait_for(0)
        expect(page.locator("img").last).to_have_js_property("naturalWidth", 48)
        page.locator("label").nth(1).dblclick()
        page.locator("#next").dblclick(delay=50)
        wait_for(1)
        page.goto("about:blank")  # leave, and come back on a phone
        page.set_viewport_size(PHONE)
        page.goto(link)
        wait_for(1)

        page.route("**/trials/2", lambda route: route.abort(), times=1)
        page.keyboard.type("1\n")
        expect(page.locator("#trouble")).to_contain_text("press Next again")
        answer(1)
        answer(2, "2", "Enter", "1")  # Enter does nothing while a question is open
        answer(3, "Tab", "Space", "Tab", "ArrowRight")
        answer(4, *"1234")
        answer(5, *"5521")
        answer(6, "ArrowLeft", "ArrowLeft")
        answer(7, "0")
        expect(page.locator("#finished")).to_be_visible()
    given = [(1,), (0,), (1, 0), (0, 1), (1, 2, 3, 4), (5, 5, 2, 1), (-2,), (0,)]
    assert [answer.values for answer in study.answers()] == given
