import json
import math
import socket
import threading
import time
import traceback
from functools import cache
from itertools import count, repeat

import anyio
import pytest
from PIL import ExifTags, Image

import tellapart
from tellapart import ConfigError, ModelError, TellapartWarning
from tellapart.captioning import folder
from tellapart.captioning.backends import endpoint
from tellapart.captioning.backends.connection import credentials, parsed
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.screen import Screen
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


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that would have passed between tries."""
    asked, sleep = [], anyio.sleep
    monkeypatch.setattr(anyio, "sleep", lambda seconds: asked.append(seconds) or sleep(0))
    return asked


@pytest.fixture
def screen(monkeypatch):
    """Stands in for a listener that has learnt something. test_screen.py has a real one."""
    monkeypatch.setattr(Screen, "describes", lambda _, __, text: "mug" in text or "Tasse" in text)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TELLAPART_API_KEY", KEY)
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


def pictures(server):
    """The requests but for the trials."""
    return [seen for seen in server.seen if seen.colour not in ("green", None)]


def test_one_request_brings_an_images_candidates(caption, server):
    def script(seen):
        said = (f"A {seen.colour} mug on table {number}." for number in count())
        return completion(json.dumps(dict(zip(seen.fields, said, strict=False))))

    server.script = script
    captions = caption()
    assert sorted(captions.candidates["red.png"]) == [f"A red mug on table {n}." for n in range(6)]
    assert 0 < captions.verdicts["red.png"].confidence < 1
    assert [seen.path for seen in pictures(server)] == ["/v1/chat/completions"] * 3


def test_a_server_that_ignores_the_schema_is_not_sent_it(caption, server, screen):
    def script(seen):
        return completion(f"Sure!\n\n1. **Plain:** {seen.usual}\n2. A mug stands by itself there.")

    server.script = script
    candidates = caption().candidates["red.png"]
    assert MUGS["red.png"] in candidates
    assert all(text.startswith("A ") for text in candidates)
    assert not any(seen.fields for seen in pictures(server))


def test_a_model_that_loops_under_the_schema_is_asked_without(caption, server):
    loop = completion('{"caption_1": "A mug' + " and a mug" * 80, "length")
    server.script = lambda seen: loop if seen.fields else None
    assert caption() == MUGS
    assert len(pictures(server)) == 6


def test_a_served_checker_chooses_by_its_probabilities(caption, server):
    def script(seen):
        if "a dog?" in seen.prompt:
            return completion("Yes", likeliest={"Yes": -1.0, "No": -1.1, " no": -1.5})
        both = [seen.usual.replace("on a table", "beside a dog"), seen.usual]
        return completion(json.dumps(both)) if len(seen.fields) > 1 else None

    server.script = script
    captions = caption(checker="mugs")
    assert captions == MUGS
    assert min(seen.body["max_tokens"] for seen in server.seen) == 16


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


def test_check_asks_the_server(served, server, photos):
    (photos / "red.txt").write_text("A red mug and a dog.")
    assert "doubtful: dog" in served("--check", "--sidecar", "--checker", "mugs").out


@pytest.mark.parametrize("answer", ["It is hard to say.", "No image was attached.", "Yes or no"])
def test_neither_yes_nor_no_is_warned_of_also_from_the_cache(answer, served, server, photos):
    (photos / "red.txt").write_text("A red mug.")
    server.script = lambda seen: completion(answer) if seen.colour != "green" else None
    for is_cached in False, True:
        server.seen.clear()
        assert "neither yes nor no of red.png" in served("--check", "--sidecar").err
        assert bool(pictures(server)) != is_cached


def test_no_evidence_is_no_evidence_against(caption, server):
    server.script = lambda seen: completion("Hard to say.") if "yes or no" in seen.prompt else None
    with pytest.warns(TellapartWarning, match="neither yes nor no"):
        verdict = caption(checker="mugs").verdicts["red.png"]
    assert (verdict.confidence, verdict.unsupported, verdict.is_doubtful) == (None, (), False)


def test_the_command_counts_and_a_second_call_sends_no_picture(served, server, photos):
    first = served()
    assert "Expecting about 3 requests for 3 images, 4 at a time" in first.err
    assert "Sent 4 requests, which took 400 tokens in and 28 out" in first.err
    (photos / "red.png").rename(photos / "renamed.png")
    assert "Sent none of your pictures" in served().err
    assert len(pictures(server)) == 3
    served("--refresh")
    assert len(pictures(server)) == 6


def test_the_cache_serves_when_the_server_does_not(caption, server):
    caption(distinct=0)
    server.script = lambda _: failure(402)
    assert caption(distinct=0) == MUGS
    with pytest.raises(ModelError, match="out of credit"):
        caption(distinct=0, prompt="What is it?")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"id": "mugs:latest", "created": 1}, {"id": "mugs:latest", "created": 2}),
        ({"id": "a.gguf", "meta": {"size": 1}}, {"id": "a.gguf", "meta": {"size": 2}}),
        ({"id": "mugs", "root": "org/a"}, {"id": "mugs", "root": "org/b"}),
    ],
    ids=["Ollama", "llama.cpp", "vLLM"],
)
def test_a_replaced_model_is_asked_anew(before, after, caption, server):
    for entry, asked in (before, 3), (before, 3), (after, 6):
        server.models = lambda entry=entry: [entry]
        caption(distinct=0)
        assert len(pictures(server)) == asked


def test_a_name_that_leads_to_another_snapshot_is_asked_anew(caption, server):
    for snapshot in "mugs-05", "mugs-08":
        server.script = lambda seen, name=snapshot: completion(seen.usual, model=name)
        caption(distinct=0)
    assert len(pictures(server)) == 6


def test_a_listing_that_gives_the_time_is_no_new_model(caption, server, monkeypatch):
    clock = count(int(time.time()))
    server.models = lambda: [{"id": "mugs", "created": next(clock)}]
    monkeypatch.setattr(endpoint.time, "sleep", lambda _: None)
    assert caption(distinct=0) == caption(distinct=0)
    assert len(pictures(server)) == 3


def test_fields_of_the_users_are_sent(served, server):
    fields = "reasoning_effort=none", "detail=low", "temperature=0.5", "response_format=null"
    served("--distinct", 0, *(f"--request={field}" for field in fields))
    body = server.seen[-1].body
    assert (body["reasoning_effort"], body["temperature"]) == ("none", 0.5)
    assert body["messages"][0]["content"][0]["image_url"]["detail"] == "low"
    assert not {"detail", "response_format"} & set(body)


@pytest.mark.parametrize("change", [{"model": "cups"}, {"max_side": 32}, {"request": {"seed": 1}}])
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


@pytest.fixture
def openai_account(monkeypatch):
    names = {"API_KEY": "sk-mine", "ORG_ID": "org-mine", "PROJECT_ID": "proj-mine"}
    for name, value in (names | {"CUSTOM_HEADERS": "X-Team: mine\nX-Also: mine"}).items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.delenv("TELLAPART_API_KEY", raising=False)


@pytest.mark.parametrize("host", ["api.openai.com", "eu.api.openai.com", "API.OpenAI.com:443"])
def test_openai_would_get_its_key_and_no_other(host, openai_account, monkeypatch):
    monkeypatch.setenv("TELLAPART_API_KEY", KEY)
    assert credentials(parsed(f"https://{host}/v1"))[1] == {
        "Authorization": "Bearer sk-mine",
        "OpenAI-Organization": "org-mine",
        "OpenAI-Project": "proj-mine",
        "X-Team": "mine",
        "X-Also": "mine",
    }


@pytest.mark.parametrize(
    "address",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://api.openai.com@host.example/v1",
        "https://host.example/api.openai.com",
        "https://myapi.openai.com/v1",
    ],
)
def test_no_other_address_would_get_openais_key(address, openai_account):
    assert credentials(parsed(address)) == ("TELLAPART_API_KEY", {})


def test_a_server_that_wants_a_key_is_not_sent_openais(caption, server, openai_account):
    server.script = lambda _: failure(401)
    with pytest.raises(ModelError, match=r"TELLAPART_API_KEY.*OPENAI_API_KEY is sent only to"):
        caption()
    assert "mine" not in str(server.seen[0].headers)


def test_a_query_stays_a_query_and_is_in_no_error(caption, server):
    query = "api-version=2024-10-21&sig=private%2Fwords&v=1"
    server.script = lambda seen: failure(404, f"Cannot POST {seen.path}, private/words")
    with pytest.raises(ModelError, match="Cannot POST") as caught:
        caption(endpoint=f"{server.url}/chat/completions?{query}")
    assert server.seen[0].path == f"/v1/chat/completions?{query}"
    assert not any(part in str(caught.value) for part in ("private", "api-version", "v=1"))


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
    with pytest.raises(ModelError, match="TELLAPART_API_KEY") as caught:
        caption("cups", endpoint=server.url.replace("//", f"//me:{KEY}@"))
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
    "short",
    [
        failure(400, "Could not finish because max_tokens or model output limit was reached."),
        completion("The colour", "length"),
        (200, {"choices": [{"finish_reason": "length"}]}),
    ],
    ids=["an error", "a stub", "no message"],
)
@pytest.mark.parametrize("easy", [None, "green"], ids=["always", "not on the trial"])
def test_hidden_reasoning_gets_room(short, easy, caption, server):
    def script(seen):
        if "max_tokens" in seen.body:
            return failure(400, "Unsupported parameter: 'max_tokens'")
        return short if seen.body["max_completion_tokens"] < 500 and seen.colour != easy else None

    server.script = script
    assert caption(concurrency=1) == MUGS
    assert len(pictures(server)) == (4 if easy else 3)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("I'd rather not."), "the reply was no caption .\"I'd rather not"),
        (completion('{"caption_1": "Hello!"}'), "the reply was no caption"),
        (completion("A red mug.", "error"), r"the server answered 502 \(the model failed"),
        ((200, b" " * 1_000_001), "the reply was over 1 MB"),
        ((500, repeat(b" " * 65536)), "the reply was over 1 MB"),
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
def test_a_bad_reply_names_its_image_and_is_not_kept(reply, cause, caption, server, photos, screen):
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


def test_a_reply_that_breaks_off_after_a_sentence_is_whole(caption, server):
    server.script = lambda seen: completion(f"{seen.usual} It is", "length")
    assert caption() == MUGS


@pytest.mark.parametrize(
    "fault",
    [
        failure(503),
        (200, {"error": {"code": 502, "message": "Provider returned error"}}),
        (200, {"choices": [{"message": {"content": "A cat."}, "error": {"code": 429}}]}),
        completion("A cat.", "error"),
    ],
)
def test_a_passing_fault_is_tried_again(fault, caption, server):
    server.script = lambda _: fault if len(server.seen) % 3 else None
    assert caption(distinct=0, concurrency=1) == MUGS


def test_a_rate_limit_is_waited_out_and_named(served, server, waits):
    server.script = lambda seen: failure(429) if seen.colour == "red" and sum(waits) < 60 else None
    outcome = served("--distinct", 0)
    assert MUGS["red.png"] in outcome.out
    assert "rate limit: waiting 32 s" in outcome.err


def test_the_servers_own_wait_is_kept_to(caption, server, waits):
    server.script = lambda _: None if waits else failure(429, **{"Retry-After": "90"})
    caption(distinct=0)
    assert waits == [90]


def test_credit_that_runs_out_stops_the_job(caption, server):
    server.script = lambda seen: failure(402) if seen.colour == "red" else None
    with pytest.raises(ModelError, match=r"out of credit.*goes on from there"):
        caption(distinct=0)


def test_a_dripping_reply_meets_the_deadline(caption, server):
    def drops():
        while True:
            time.sleep(0.02)
            yield b" "

    server.script = lambda seen: (200, drops()) if seen.colour == "red" else None
    with pytest.warns(TellapartWarning, match="red.png: no reply came in time"):
        assert len(caption(distinct=0, timeout=0.4)) == 2


def test_settings_that_a_server_objects_to_are_left_out(caption, server):
    def script(seen):
        if odd := {"max_tokens", "temperature", "response_format"}.intersection(seen.body):
            return failure(400, f"Unsupported parameter: '{min(odd)}'")
        return failure(400, "Bad request") if "top_logprobs" in seen.body else None

    server.script = script
    assert caption() == MUGS
    assert "max_completion_tokens" in server.seen[-1].body


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda _: failure(400, "API key not valid"), "key in TELLAPART_API_KEY"),
        (lambda _: (429, {"error": {"code": "insufficient_quota"}}), "out of credit"),
        (lambda _: failure(429, **{"Retry-After": "86400"}), "Try later"),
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
        ({"endpoint": "http://localhost:port/v1"}, "an address such as"),
        ({"request": {"messages": []}}, "--request"),
        ({"request": {"seed": math.nan}}, "--request"),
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


def test_a_function_is_a_model_and_is_asked_nothing_twice(caption):
    asked = []

    def model(picture, prompt):
        assert threading.current_thread() is threading.main_thread()
        asked.append((colour_of(picture), prompt))
        return f"<think>Hm.</think>{mug_model(picture, prompt)}"

    assert caption(model) == MUGS
    assert len(asked) == len(set(asked))
    caption(model)
    assert len(asked) == 6  # nothing says that it is still the same function


def test_a_function_that_only_captions_keeps_its_caption(caption):
    assert caption(lambda picture, _: f"A {colour_of(picture)} mug on a table.") == MUGS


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


def test_a_translation_is_not_a_greeting_or_a_refusal(caption, screen):
    def model(picture, prompt):
        said = mug_model(picture, prompt)
        if "German" not in prompt:
            return said
        return "Das kann ich leider nicht." if "blaue" in said else f"Gerne! Auf Deutsch: {said}"

    with pytest.warns(TellapartWarning, match="blue.png: the reply was no caption"):
        captions = caption(model, language="German")
    assert captions["red.png"] == "Die rote Tasse auf einem Tisch."
    assert captions.skipped == ["blue.png"]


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
    with transformers_server(hub_model(SMOLVLM)) as (url, name):
        options = {"endpoint": url, "listener": tiny("siglip"), "distinct": 0}
        images = [photos / "blue.png", photos / "red.png"]
        captions = tellapart.caption(images, name, prompt="What colour is this?", **options)
        assert "blue" in captions["blue.png"].lower()
        assert "red" in captions["red.png"].lower()
        with pytest.raises(ModelError, match="'mugs' is its name"):
            tellapart.caption(images, "mugs", **options)
