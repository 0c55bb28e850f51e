import math
import socket
import subprocess
import sys
import threading
import time
import traceback
from functools import cache

import pytest
from PIL import ExifTags, Image

import tellapart
from tellapart import ConfigError, ModelError, TellapartWarning
from tellapart.captioning import folder
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.served import SURE, yes_log_odds
from tellapart.captioning.styles import STYLES
from tellapart.core.config import SMOLVLM
from tests.chat_server import chat_server, colour_of, completion, failure, mug_model
from tests.transformers_server import transformers_server

MUGS = {f"{colour}.png": f"A {colour} mug on a table." for colour in ("blue", "red", "yellow")}
KEY = "sk-never-to-be-shown"

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(scope="module", autouse=True)
def one_listener():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "ClipLike", cache(folder.ClipLike))
        yield


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with chat_server() as server:
        yield server


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in MUGS:
        Image.new("RGB", (40, 30), name.removesuffix(".png")).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.fixture
def caption(server, photos, tiny):
    def run(model="mugs", **options):
        endpoint = None if callable(model) else server.url
        options = {"listener": tiny("siglip"), "endpoint": endpoint} | options
        return tellapart.caption(photos, model, **options)

    return run


@pytest.fixture
def served(server, photos, tiny, command):
    flags = "--endpoint", server.url, "--model", "mugs", "--listener", tiny("siglip")
    return lambda *more: command("caption", photos, *flags, *more)


def test_claims_are_checked_by_the_answers_word(caption, server):
    captions = caption()
    assert captions == MUGS  # less the dog
    assert captions.verdicts["red.png"].reason == "red mug"
    assert all(verdict.tells_apart for verdict in captions.verdicts.values())
    assert {seen.path for seen in server.seen} == {"/v1/chat/completions"}
    assert not any("n" in seen.body for seen in server.seen)


def test_probabilities_count_where_the_server_gives_them(caption, server):
    def script(seen):
        if "a table?" in seen.prompt and seen.body.get("logprobs"):
            return completion("Yes", likeliest={"Yes": -1.0, "No": -1.1, " no": -1.5})
        return None

    server.script = script
    assert caption()["red.png"] == "A red mug."


@pytest.mark.parametrize(
    ("shares", "odds"),
    [
        ({"Yes": 0.5, " yes": 0.1, "No": 0.3, "It": 0.05}, math.log(2)),
        ({"No": 0.8, "It": 0.01}, math.log(0.01 / 0.8)),
        ({"Yes": 0.9}, math.log(9)),
        ({"Yes": 1.0}, SURE),
        ({"Not": 0.6, "Nope": 0.4}, None),
    ],
)
def test_log_odds(shares, odds):
    tokens = [(token, math.log(share)) for token, share in shares.items()]
    assert yes_log_odds(tokens) == pytest.approx(odds)


def test_check_asks_the_server(served, photos):
    (photos / "red.txt").write_text("A red mug and a dog.")
    assert "not borne out: dog" in served("--check", "--sidecar").out


def test_the_command_counts_and_a_second_call_sends_nothing(served, server, photos):
    first, sent = served("--distinct", 0), len(server.seen)
    assert "Expecting about 3 requests for 3 images, 4 at a time" in first.err
    assert (
        f"Sent {sent} requests, which took {100 * sent} tokens in and {7 * sent} out" in first.err
    )
    checked = served()
    assert served().out == checked.out
    server.seen.clear()
    (photos / "red.png").rename(photos / "renamed.png")
    assert "Sent no requests" in served().err
    assert not server.seen


@pytest.mark.parametrize("change", [{"model": "cups"}, {"max_side": 32}])
def test_answers_for_other_settings_are_not_reused(change, caption, server):
    caption(distinct=0)
    server.seen.clear()
    caption(distinct=0, **change)
    assert {"red", "blue", "yellow"} <= {seen.colour for seen in server.seen}


def test_a_job_that_loses_its_server_stops_and_resumes(caption, server):
    server.script = lambda _: failure(503) if len(server.seen) > 3 else None
    with pytest.raises(ModelError, match=r"answered 503.*goes on from there"):
        caption(concurrency=1)
    answered = [seen.body for seen in server.seen[1:3]]
    server.script, server.seen = lambda _: None, []
    assert caption() == MUGS
    assert not any(seen.body in answered for seen in server.seen)


def test_requests_run_side_by_side_up_to_the_limit(caption, server):
    running, most, two_met = [], [], threading.Event()

    def script(seen):
        running.append(seen)
        most.append(len(running))
        if len(running) == 2:
            two_met.set()
        if seen.colour != "green":
            two_met.wait(10)
            time.sleep(0.05)
        running.remove(seen)

    server.script = script
    caption(distinct=0, concurrency=2)
    assert max(most) == 2


def test_pictures_go_small_upright_and_bare(caption, server, photos):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "private", 6
    extras = {"exif": exif, "comment": "private", "xmp": b"private", "icc_profile": b"private"}
    (photos / "red.png").unlink()
    Image.new("RGB", (2048, 512), "red").save(photos / "private.jpg", **extras)
    caption(distinct=0)
    sizes = {seen.colour: seen.picture.size for seen in server.seen}
    assert (sizes["red"], sizes["blue"]) == ((256, 1024), (40, 30))
    assert not any(b"private" in seen.file or "private" in seen.prompt for seen in server.seen)


def test_nothing_goes_to_another_address(caption, server, tiny, monkeypatch):
    with chat_server() as other:
        for name in "OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY":
            monkeypatch.setenv(name, other.url)
        for name in "NO_PROXY", "no_proxy":
            monkeypatch.delenv(name, raising=False)
        assert len(caption(distinct=0)) == 3
        assert len(caption(tiny("idefics3"), endpoint=None, distinct=0, max_words=2)) == 3
        server.script = lambda _: failure(307, Location=f"{other.url}/chat/completions")
        with pytest.raises(ModelError, match="Redirects are not followed"):
            caption("moved")
        assert not other.seen


def test_openai_is_not_imported_without_an_endpoint():
    program = "import sys, tellapart.api.caption; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_the_key_is_sent_and_shown_nowhere(served, caption, server, tmp_path):
    def script(seen):
        if seen.colour == "red":
            return failure(400, f"Bad picture from {KEY}")
        return completion(f"A mug of {KEY}.") if seen.colour == "blue" else None

    server.script = script
    outcome = served("--distinct", 0, "--out", tmp_path / "a.csv", "--report", tmp_path / "a.html")
    assert server.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "Bad picture from" in outcome.err
    assert KEY not in outcome.out + outcome.err
    assert not any(KEY.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    server.script = lambda _: failure(401, f"Incorrect key {KEY[:12]}***")
    with pytest.raises(ModelError, match="OPENAI_API_KEY") as caught:
        caption(endpoint=server.url.replace("//", f"//me:{KEY}@"))
    assert KEY[:12] not in "".join(traceback.format_exception(caught.value))


THOUGHT = "The user wants a caption. No, wait."


@pytest.mark.parametrize(
    ("whole", "cut"),
    [
        (lambda text: completion(f"<think>{THOUGHT}</think>\n{text}"), f"<think>{THOUGHT}"),
        (lambda text: completion(f"{THOUGHT}</think>\n{text}"), THOUGHT),
        (lambda text: completion(text, reasoning_content=THOUGHT), None),
        (lambda text: completion([{"type": "thinking"}, {"type": "text", "text": text}]), ""),
    ],
    ids=["tags", "opened by the template", "a field", "a part"],
)
def test_reasoning_gets_room_and_is_no_part_of_a_caption(whole, cut, caption, server):
    def script(seen):
        is_endless = seen.colour == "blue"
        has_room = seen.body["max_tokens"] > 500 and not is_endless
        return whole(seen.usual) if has_room else completion(cut, "length")

    server.script = script
    with pytest.warns(TellapartWarning, match="blue.png: the reply was cut off"):
        assert caption() == {name: MUGS[name] for name in ("red.png", "yellow.png")}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("I'm sorry, but I can't help with that."), "the model refused"),
        (completion(None, refusal="No."), "the model refused"),
        (completion("A red", "content_filter"), "the model refused"),
        (completion(" \n"), "the reply was empty"),
        (completion("A red mug on", "length"), "the reply was cut off"),
        (failure(500), r"the server answered 500 \(Something broke\)"),
        (failure(429), "the server answered 429"),
        ((200, b"<html>"), "the reply was no chat completion"),
        ((200, {"choices": []}), "the reply was no chat completion"),
        ((0, b""), "the connection failed"),
    ],
)
def test_a_bad_reply_names_its_image_and_is_not_kept(reply, cause, caption, server, photos):
    server.script = lambda seen: reply if seen.colour == "red" else None
    with pytest.warns(TellapartWarning, match=f"Skipped red.png: {cause}"):
        captions = caption(distinct=0, sidecar=".txt", report=photos.parent / "gallery.html")
    assert (list(captions), captions.skipped) == (["blue.png", "yellow.png"], ["red.png"])
    assert not (photos / "red.txt").exists()
    server.script, server.seen = lambda _: None, []
    assert len(caption(distinct=0)) == 3
    assert {seen.colour for seen in server.seen} == {"green", "red"}


@pytest.mark.parametrize("style", STYLES)
def test_each_style_goes_on_past_a_failure(style, caption):
    def model(picture, prompt):
        return mug_model(picture, prompt) if colour_of(picture) != "red" else 1 / 0

    with pytest.warns(TellapartWarning, match="red.png: the function raised ZeroDivisionError"):
        captions = caption(model, style=style)
    assert list(captions) == ["blue.png", "yellow.png"]
    assert "blue mug" in captions["blue.png"].lower()
    assert "dog" not in captions["blue.png"]


def test_a_reply_that_breaks_off_after_a_sentence_is_whole(caption, server):
    server.script = lambda seen: completion(f"{seen.usual} It is", "length")
    assert caption() == MUGS


def test_a_busy_server_is_asked_again(caption, server):
    server.script = lambda _: failure(429) if len(server.seen) % 3 else None
    assert len(caption(distinct=0, concurrency=1)) == 3


def test_a_slow_reply_names_its_image(caption, server):
    over = threading.Event()
    server.script = lambda seen: seen.colour == "red" and over.wait(60) and failure(0)
    try:
        with pytest.warns(TellapartWarning, match="red.png: no reply came in time"):
            assert len(caption(distinct=0, timeout=0.5)) == 2
    finally:
        over.set()


def test_settings_that_a_server_objects_to_are_left_out(caption, server):
    def script(seen):
        if odd := {"max_tokens", "temperature", "seed"}.intersection(seen.body):
            return failure(400, f"Unsupported parameter: '{min(odd)}'")
        return failure(400, "Bad request") if "top_logprobs" in seen.body else None

    server.script = script
    assert caption() == MUGS
    assert "max_completion_tokens" in server.seen[-1].body


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda _: failure(401), "Check the key in OPENAI_API_KEY"),
        (lambda _: failure(404, "model 'mugs' not found"), "not found.*'mugs' is its name"),
        (lambda _: (200, b"<html>"), "no chat completion. Check the address"),
        (lambda _: failure(400, "image input is not supported"), "model that takes images"),
        (lambda seen: completion("Blue", read=len(seen.prompt.split())), "takes no images"),
    ],
)
def test_a_wrong_server_is_one_error_at_the_start(script, message, caption, server):
    server.script = script
    with pytest.raises(ModelError, match=message):
        caption(listener="a listener that is never opened")
    assert {seen.colour for seen in server.seen} <= {"green", None}


def test_a_wrong_address_is_one_error(caption):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match=r"connection failed.*Check the address"):
            caption(endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "give --model"),
        ({"model": ["a", "b"]}, "ensemble"),
        ({"endpoint": "photos"}, "an address such as"),
        ({"endpoint": ""}, "an address such as"),
        ({"concurrency": 0}, "--concurrency"),
        ({"timeout": math.nan}, "--timeout"),
        ({"max_side": 8}, "--max-side"),
        ({"beam": 2}, "--beam"),
        ({"language": " "}, "--language"),
        ({"endpoint": None, "concurrency": 2}, "no --endpoint"),
        ({"model": mug_model, "timeout": 1}, "a function"),
    ],
)
def test_a_wrong_option_is_named(options, message, caption, server):
    with pytest.raises(ConfigError, match=message):
        caption(**options)
    assert not server.seen


def test_a_function_is_a_model_and_is_asked_nothing_twice(caption, tmp_path):
    asked = []

    def model(picture, prompt):
        assert threading.current_thread() is threading.main_thread()
        asked.append((colour_of(picture), prompt))
        return f"<think>Hm.</think>{mug_model(picture, prompt)}"

    assert caption(model) == MUGS
    assert len(asked) == len(set(asked))
    assert not (tmp_path / "cache" / "replies").exists()


def test_a_function_that_only_captions_keeps_its_caption(caption):
    with pytest.warns(TellapartWarning, match="neither yes nor no"):
        captions = caption(lambda picture, _: f"A {colour_of(picture)} mug on a table.")
    assert captions == MUGS


def test_a_function_that_never_gives_text_is_an_error(caption):
    with pytest.raises(ModelError, match=r"every image.*returned NoneType"):
        caption(lambda *_: None)


def test_the_checked_caption_is_translated_and_a_kept_one_is_not(caption, server, photos):
    (photos / "blue.txt").write_text("My own mug.")
    captions = caption(language="German", sidecar=".txt", trigger="ohwx")
    assert captions["red.png"] == "ohwx, Die rote Tasse auf einem Tisch."
    assert captions["blue.png"] == "My own mug."
    asked = {seen.colour: seen.prompt for seen in server.seen if "German" in seen.prompt}
    assert set(asked) == {"red", "yellow"}
    assert MUGS["red.png"] in asked["red"]


def test_a_reply_in_english_is_named_and_the_checked_caption_stays(caption):
    def model(picture, prompt):
        is_able = "Japanese" in prompt and colour_of(picture) == "red"
        return "テーブルの上の赤いマグ。注：訳です。" if is_able else mug_model(picture, prompt)

    with pytest.warns(TellapartWarning, match="not reply in Japanese for blue.png, yellow.png"):
        assert caption(model, language="Japanese") == MUGS | {"red.png": "テーブルの上の赤いマグ。"}
    assert caption(model, language="English") == MUGS


def test_a_local_model_is_asked_for_the_language_or_refused(caption, tiny, monkeypatch):
    def write(_, requests):
        yield {r: ["Eine Tasse." if "German" in r.prompt else "A mug."] for r in requests}

    monkeypatch.setattr(PrefixCachedModel, "write", write)
    options = {"endpoint": None, "distinct": 0, "language": "German"}
    assert set(caption(tiny("idefics3"), **options).values()) == {"Eine Tasse."}
    with pytest.raises(ConfigError, match="no --language"):
        caption(tiny("blip"), **options)


def test_a_real_server(hub_model, tiny, photos):
    for package in "accelerate", "fastapi", "uvicorn":
        pytest.importorskip(package, reason=f"`transformers serve` needs {package}")
    with transformers_server(hub_model(SMOLVLM)) as (endpoint, name):
        options = {"endpoint": endpoint, "listener": tiny("siglip"), "distinct": 0}
        images = [photos / "blue.png", photos / "red.png"]
        captions = tellapart.caption(images, name, prompt="What colour is this?", **options)
        assert "blue" in captions["blue.png"].lower()
        assert "red" in captions["red.png"].lower()
        with pytest.raises(ModelError, match="'mugs' is its name"):
            tellapart.caption(images, "mugs", **options)
