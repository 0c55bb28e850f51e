"""The study's pages, in headless Chromium. What is stored must be what was seen chosen."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import Page, expect

from tellapart.api.study import create_study, study_links, study_results
from tellapart.web.study.design import PROTOCOLS, Item
from tellapart.web.study.store import Study
from tests.chromium import PHONE, fits_the_screen
from tests.web.report.material import make_material
from tests.web.study.simulation import make_items, make_study, served

SCREENS = [(320, 568), (390, 664), (640, 800), (667, 320), (844, 340)]

# Whether nothing hides the element: neither the screen's edge nor anything drawn over it.
IS_IN_SIGHT = """element => {
  const box = element.getBoundingClientRect();
  return [box.top + 2, box.bottom - 2].every(
    (y) => element.contains(document.elementFromPoint(box.left + box.width / 2, y)));
}"""


@dataclass
class Participant:
    page: Page
    study: Study
    number: int
    link: str

    def skip_to(self, protocol):
        """Each has one trial of each protocol."""
        for position in range(1, PROTOCOLS.index(protocol) + 1):
            trial = self.study.trial(self.number, position)
            self.study.record(trial, [scale[0] for scale in trial.scales])

    def open(self, protocol):
        self.skip_to(protocol)
        self.page.goto(self.link)
        self.wait_for(PROTOCOLS.index(protocol))

    def wait_for(self, done):
        expect(self.page.locator("#count")).to_contain_text(f"{done} of")
        expect(self.page.locator("#next:enabled, #finished:visible")).to_have_count(1)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def option(self, question, value):
        return self.page.locator(f"[name=q{question}][value='{value}']")

    def chosen(self):
        return self.page.locator(":checked").evaluate_all("all => all.map((one) => +one.value)")

    def stored(self):
        return [a.values for a in self.study.answers() if a.trial.participant == self.number]

    def sees(self, selector):
        expect(self.page.locator(".settling")).to_have_count(0)  # until then, points hit nothing
        return self.page.locator(selector).last.evaluate(IS_IN_SIGHT)

    def is_told(self, words):
        expect(self.page.get_by_role("alert")).to_contain_text(words)
        return self.sees("[role=alert]")


@pytest.fixture(scope="module")
def server(tab, tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("study") / "study", participants=50, trials=1)
    with served(study) as (_, links):
        yield study, enumerate(links, 1)


@pytest.fixture
def person(page, server):
    study, unused_links = server
    yield Participant(page, study, *next(unused_links))
    page.unroute_all(behavior="ignoreErrors")


def test_a_participant_goes_through_the_four_protocols(page, tmp_path):
    material = make_material(tmp_path)
    marked_up = dict.fromkeys(material.references, "a <b>dog</b> &amp; <!--")
    systems = {"bland": material.systems["bland"], "marked": marked_up}
    create_study(material.data, systems, tmp_path / "study", participants=1, trials=2)
    study = Study(tmp_path / "study")

    def answer(done, *keys):
        shown = study.trial(1, done + 1)
        captions = [study.items[shown.target].captions[name] for name in shown.systems]
        assert page.locator(".caption span").all_text_contents() == captions
        person.press(*keys, "Enter")
        person.wait_for(done + 1)

    with served(study) as (_, [link]):
        person = Participant(page, study, 1, link)
        person.open("retrieval")
        expect(page.locator("img").last).to_have_js_property("naturalWidth", 48)
        page.locator("label").nth(1).dblclick()
        page.locator("#next").dblclick(delay=50)
        person.wait_for(1)
        page.goto("about:blank")  # leave, and come back on a phone
        page.set_viewport_size(PHONE)
        page.goto(link)
        person.wait_for(1)
        answer(1, "1")
        answer(2, "2", "Enter", "1")  # Enter sends nothing while a question is open
        answer(3, "Tab", "Space", "Tab", "ArrowRight")
        answer(4, *"1234")
        answer(5, *"5521")
        answer(6, "ArrowLeft", "ArrowLeft")
        answer(7, "0")
        expect(page.locator("#finished")).to_be_visible()
    assert person.stored() == [(1,), (0,), (1, 0), (0, 1), (1, 2, 3, 4), (5, 5, 2, 1), (-2,), (0,)]


def test_only_the_first_page_says_what_comes_and_that_answers_are_final(person):
    person.open("retrieval")
    welcome = person.page.locator("#welcome")
    expect(welcome.get_by_role("listitem")).to_contain_text(
        ["two images", "better of two", "from 1 to 5", "how much better"]
    )
    expect(welcome.get_by_text("An answer is final")).to_be_in_viewport()
    person.press("1", "Enter")
    expect(welcome).to_be_hidden()


def test_the_second_tap_on_next_chooses_nothing(person):
    browser = person.page.context.browser
    with browser.new_context(viewport={"width": 390, "height": 664}, has_touch=True) as phone:
        page = person.page = phone.new_page()
        page.clock.install(time=0)
        person.open("choice")
        for question in 0, 1:
            person.option(question, 0).tap()
        page.clock.pause_at(3600)
        page.locator("#next").tap()
        person.wait_for(2)
        page.clock.run_for(180)
        box = person.option(0, 3).bounding_box()  # as if this had come under the finger
        page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        assert person.chosen() == []
        page.clock.run_for(500)
        page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        expect(person.option(0, 3)).to_be_checked()


@pytest.mark.parametrize(
    ("protocol", "keys", "expected"),
    [
        ("comparison", ["ArrowLeft"] * 7, [-6]),
        ("comparison", ["ArrowRight"] * 7, [6]),
        ("comparison", ["4"], [4]),
        ("comparison", ["-", "4"], [-4]),
        ("comparison", ["-", "4", "2", "Backspace"], [-4]),
        ("comparison", ["-", "2", "2"], [-2]),
        ("comparison", ["-", "2", "+", "2"], [2]),
        ("choice", ["-", "2", "2", "2"], [1, 1]),
        ("rating", [*"125", "Backspace", *"34451"], [1, 2, 3, 4, 4, 1]),
        ("retrieval", ["ArrowLeft"], [0]),
        ("retrieval", ["Tab", "ArrowLeft"], [0]),
        ("choice", ["2", "ArrowLeft"], [1, 0]),
    ],
)
def test_keys_do_what_they_seem_to(person, protocol, keys, expected):
    person.open(protocol)
    person.press(*keys)
    assert person.chosen() == expected
    person.press("Enter")
    person.wait_for(PROTOCOLS.index(protocol) + 1)
    assert list(person.stored()[-1]) == expected


def test_after_a_click_down_scrolls_and_a_digit_is_for_the_next_question(person):
    person.page.set_viewport_size(PHONE)
    person.open("rating")
    person.option(0, 2).click()
    top = person.page.evaluate("scrollY")
    person.press("ArrowDown", "ArrowDown", "ArrowUp")
    assert person.page.evaluate("scrollY") > top
    assert person.chosen() == [2]
    person.press("5")
    assert person.chosen() == [2, 5]


def test_options_lock_while_the_server_is_slow(person):
    held = []
    person.open("retrieval")
    person.page.route("**/trials/1", lambda route: held.append(route))
    person.option(0, 0).click()
    with person.page.expect_request("**/trials/1"):
        person.press("Enter")
    expect(person.page.locator("#next")).to_have_text("Sending…")
    person.option(0, 1).click(force=True)
    person.press("2", "ArrowRight", "Backspace", "Enter")
    assert person.chosen() == [0]
    [request] = held
    request.continue_()
    person.wait_for(1)
    assert (person.stored(), person.chosen()) == ([(0,)], [])


@pytest.mark.parametrize("key", "12")
def test_after_a_lost_reply_a_change_is_said_not_to_count(person, key):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    person.open("retrieval")
    person.page.route("**/trials/1", lose_the_reply, times=1)
    person.press("1", "Enter")
    assert person.is_told("press Next again")
    person.press(key, "Enter")
    person.wait_for(1)
    message = person.page.get_by_role("alert").text_content()
    assert ("first answer was kept" in message) == (key == "2")
    assert person.stored() == [(0,)]


def test_a_second_tab_is_told_that_the_first_answer_was_kept(person):
    person.open("comparison")
    with person.page.context.browser.new_page(viewport=PHONE) as tab:
        again = Participant(tab, person.study, person.number, person.link)
        again.open("comparison")
        person.press("3", "Enter")
        person.wait_for(4)
        again.press("5", "Enter")
        assert again.is_told("first answer was kept")
    assert person.stored()[-1] == (3,)


@pytest.mark.parametrize("protocol", ["retrieval", "choice"])
def test_no_answer_until_the_pictures_show_and_nothing_moves_when_they_do(person, protocol):
    held, page = [], person.page
    page.set_viewport_size(PHONE)
    page.route("**/pictures/0", lambda route: held.append(route))
    person.skip_to(protocol)
    with page.expect_request("**/pictures/0"):
        page.goto(person.link, wait_until="commit")
    person.press("1", "1", "Enter")
    expect(person.option(0, 0)).to_be_disabled()
    assert person.chosen() == []
    before = page.locator("#next").bounding_box()
    held.pop().continue_()
    person.wait_for(PROTOCOLS.index(protocol))
    assert page.locator("#next").bounding_box() == before


def test_a_picture_that_fails_is_named_and_takes_no_answer(person):
    person.page.set_viewport_size(PHONE)
    person.page.route("**/pictures/1", lambda route: route.abort(), times=1)
    person.page.goto(person.link)
    assert person.is_told("picture did not load")
    person.press("1", "Enter")
    assert (person.chosen(), person.stored()) == ([], [])
    before = person.page.locator("#next").bounding_box()
    person.open("retrieval")
    assert person.page.locator("#next").bounding_box() == before


def test_an_empty_scale_and_a_stopped_server_are_told_in_sight(page, tmp_path):
    study = make_study(tmp_path / "study", participants=1, trials=1)
    page.set_viewport_size(PHONE)
    with served(study) as (_, [link]):
        person = Participant(page, study, 1, link)
        person.open("rating")
    person.press(*"12345", "Enter")
    assert person.is_told("“Accuracy of C” has no answer")
    assert person.sees(".options")
    person.press("1")
    page.locator("#next").click()
    assert person.is_told("may not be saved")
    assert person.sees("#next")
    assert person.chosen() == [1, 2, 3, 4, 5, 1]


def test_a_damaged_link_says_what_to_do(person):
    link = person.link
    for damaged in link[:-8], link[:-25], f"{link[:-1]}).":
        person.page.goto(damaged)
        expect(person.page.get_by_text("Copy the whole link")).to_be_visible()
    for mended in link[:-1], f"{link})":
        person.page.goto(mended)
        person.wait_for(0)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_moves_under_a_double_tap_that_clears_a_message(person, protocol):
    browser = person.page.context.browser
    with browser.new_context(viewport={"width": 390, "height": 664}, has_touch=True) as phone:
        page = person.page = phone.new_page()
        person.open(protocol)
        page.locator("#next").tap()
        assert person.is_told("has no answer")
        page.evaluate("scrollTo(0, 9999)")  # where a page that shrinks must move
        option = page.locator(".question").last.locator("input").nth(1)
        box = option.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] - 3)
            expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()
            assert option.bounding_box() == box
        assert person.chosen() == [int(option.get_attribute("value"))]


def test_a_held_arrow_does_not_answer_the_next_trial(person):
    person.open("retrieval")
    person.page.keyboard.down("ArrowRight")
    person.press("Enter")
    person.wait_for(1)
    person.page.keyboard.down("ArrowRight")  # a repeat, since it never came up
    person.page.keyboard.down("ArrowRight")
    person.page.keyboard.up("ArrowRight")
    assert (person.stored(), person.chosen()) == ([(1,)], [])


def test_key_hints_stay_in_a_narrow_window_and_go_on_a_touch_screen(person):
    person.page.set_viewport_size(PHONE)
    person.open("retrieval")
    expect(person.page.locator("#keys:visible, kbd:visible")).to_have_count(3)
    with person.page.context.browser.new_page(has_touch=True, is_mobile=True) as person.page:
        person.open("retrieval")
        expect(person.page.locator("#keys:visible, kbd:visible")).to_have_count(0)


def test_a_picture_that_hangs_is_named_until_it_comes(person):
    held = []
    with person.page.context.browser.new_page() as person.page:
        person.page.clock.install()
        person.page.route("**/pictures/0", lambda route: held.append(route))
        with person.page.expect_request("**/pictures/0"):
            person.page.goto(person.link, wait_until="commit")
        person.page.clock.run_for(10_000)
        assert person.is_told("taking long")
        held.pop().continue_()
        person.wait_for(0)
        expect(person.page.locator("#trouble")).to_be_empty()


def test_a_script_that_does_not_load_or_that_breaks_is_named(person):
    with person.page.context.browser.new_page() as person.page:
        person.page.route("**/screens.js", lambda route: route.abort(), times=1)
        person.page.goto(person.link)
        expect(person.page.get_by_text("has not started")).to_be_visible()
        person.page.add_init_script("delete Array.prototype.findLast")  # as in an old browser
        person.open("retrieval")
        person.press("1", "Backspace")
        assert person.is_told("This page has failed")


def test_a_study_made_anew_under_a_running_server(page, tmp_path):
    study = make_study(tmp_path / "study", participants=1, trials=1)
    with served(study) as (_, [link]):
        person = Participant(page, study, 1, link)
        person.open("retrieval")
        items = [Item(i.image, i.look_alike, {"a": "New", "b": "Newer"}) for i in make_items(6)]
        anew = make_study(study.path, participants=1, trials=1, items=items)
        person.press("1", "Enter")
        expect(page.get_by_text("may have been made anew")).to_be_visible()
        page.goto(link.partition("/p/")[0] + anew.links()[0])
        expect(page.locator(".caption")).to_contain_text("New")
    assert anew.answers() == []


def test_a_participant_with_no_trials_is_not_thanked_for_answers(page, tmp_path):
    tie, other = make_items(2)
    items = [Item(tie.image, tie.look_alike, dict.fromkeys(tie.captions, "A mug")), other]
    study = make_study(tmp_path / "s", participants=2, trials=1, protocols=("choice",), items=items)
    with served(study) as (_, links):
        page.goto(links[0])
        expect(page.get_by_role("heading")).to_have_text("This link has no questions")
        page.goto(study_links(study.path, links[0].partition("/p/")[0])[0]["link"])
        expect(page.locator(".caption")).to_have_count(2)


@pytest.fixture
def proxy(server):
    """Passes /studies/one/X on as /X, and knows no other path."""
    upstream = next(server[1])[1].partition("/p/")[0]

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/studies/one/"):
                return self.send_error(502)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = client.request(self.command, self.path[len("/studies/one") :], content=body)
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply.content)

        do_POST = do_GET

    with (
        httpx.Client(base_url=upstream, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as front,
    ):
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{front.server_port}/studies/one/"
        front.shutdown()


def test_the_organisers_job_behind_a_proxy_with_a_prefix(person, proxy, command):
    def listed():
        lines = command("study", "links", person.study.path, "--url", proxy).out.splitlines()
        return {number: (link, *rest) for link, number, *rest in map(str.split, lines[1:])}

    def results(*flags):
        return command("study", "results", person.study.path, "--format=csv", *flags).out

    page, before = person.page, results()
    page.goto(listed()["preview"][0])
    for done, keys in enumerate(["1", "12", "123451", "3"]):
        person.wait_for(done)
        person.press(*keys, "Enter")
    expect(page.locator("#finished")).to_contain_text("No answer is stored")
    assert results() == before

    link, *progress = listed()[str(person.number)]
    assert progress == ["0", "4"]
    page.goto(link[:-5])
    expect(page.get_by_text("Copy the whole link")).to_be_visible()
    expect(page.locator("body")).to_have_css("touch-action", "manipulation")
    page.goto(link[:-1])
    person.wait_for(0)
    person.press("2", "Enter")
    person.wait_for(1)
    assert listed()[str(person.number)] == (link, "1", "4")
    assert results() != before
    assert results("--exclude", person.number) == before
    whole, without = (study_results(person.study.path, n) for n in ([], [person.number]))
    assert (whole.answered - without.answered, whole.trials - without.trials) == (1, 4)
    assert f"Participants left out: {person.number}." in without.notes
    assert "no participant 99" in command("study", "results", person.study.path, "--exclude=99").err


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_small_screens_have_usable_controls_and_pictures(person, protocol):
    page = person.page
    person.open(protocol)
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        assert fits_the_screen(page)
        assert min(one.bounding_box()["height"] for one in page.locator("img").all()) >= 175
        assert page.locator("label").evaluate_all(
            """all => all.every((one) => Math.min(one.offsetWidth, one.offsetHeight) >= 30
                 && one.scrollWidth <= one.clientWidth)"""
        )
        questions = page.locator(".split .question").count()
        for key in ["1"] * questions + ["Backspace"] * questions:
            person.press(key)
            assert person.sees(".question:focus-within .options"), (width, key)
