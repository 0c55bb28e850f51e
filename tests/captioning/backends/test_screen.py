"""What is taken from a reply as its captions."""

import json
import random
from functools import partial

import pytest
import torch
from PIL import Image, ImageDraw

from tellapart.captioning.backends.chat import Request
from tellapart.captioning.backends.passages import passages
from tellapart.captioning.backends.screen import Screen
from tellapart.captioning.backends.served import Reply, captions_in
from tellapart.captioning.folder import Folder
from tellapart.captioning.options import CaptionOptions
from tellapart.core.config import SIGLIP
from tellapart.data import Dataset, Example
from tellapart.text.sentences import first_sentence

BATH = "A bathroom with a white sink and a shower."
SENTENCE = Request("a.png", "", 37, describes=True)
WRAPPED = [
    f"Here's a one-sentence description of the photo:\n\n{BATH}",
    f"Some options:\n\n**Option 1 (Simple):**\n\n> {BATH}\n\n**Option 2:**\n\n> Seen better days!",
    f'Options:\n\n**Option 1 (Concise):**\n\n"{BATH}"\n\n**Option 2:**\n\n"{BATH} It is day."',
    f"# Tiled bathroom\n\n{BATH}",
    f"**A bright bathroom**\n{BATH}",
    f'**Alt text:** "{BATH}"',
    f'Sure! Here is a caption: "{BATH}"',
    f'Of course!\n```json\n{{"title": "My bathroom", "caption": "{BATH}"}}\n```',
    f'{{\n\n  "caption_1": "Caption: {BATH}"}}',
    "1. A *bathroom* with a **white** [sink](#here) and a `shower`.",
    f"# {BATH}",
]


def is_of_a_bath(text):
    return "bathroom" in text.lower()


def captions(text, describes, request=SENTENCE, is_cut_off=False):
    return captions_in(Reply(text, is_cut_off), request, describes)


def screen_of(listener, tmp_path):
    """Of one picture, which shows the words "Page not found"."""
    picture = Image.new("RGB", (224, 224), "white")
    ImageDraw.Draw(picture).text((10, 95), "Page not found", "black", font_size=28)
    picture.save(path := tmp_path / "a.png")
    dataset = Dataset((Example("a.png", (), "a.png", path),), str(tmp_path))
    return Screen(Folder(dataset, CaptionOptions(listener=listener), torch.device("cpu")))


@pytest.mark.parametrize("reply", WRAPPED)
def test_the_describing_sentence_is_taken_alone(reply):
    assert list(map(first_sentence, captions(reply, is_of_a_bath))) == [BATH]


@pytest.mark.parametrize(
    "text", ['A bathroom sign that reads: "Wash".', "A bathroom of 2 * 3 m <new> & tiled at 10:30."]
)
def test_a_plain_sentence_is_left_as_it_is(text):
    assert captions(text, is_of_a_bath) == [text]


def test_a_long_text_keeps_its_lists_and_loses_its_talk():
    reply = f"Sure! {BATH} The bathroom is old.\n\n## Things\n* bathroom mat\n\nAnything else?"
    assert captions(reply, is_of_a_bath, SENTENCE._replace(one_sentence=False)) == [
        f"{BATH} The bathroom is old.\n- Bathroom mat."
    ]


def test_a_translation_keeps_its_own_capitals_and_stops():
    text, request = (
        "Ein Bad im 3. Stock, z. B. für Gäste",
        Request("a.png", "", 99, one_sentence=False),
    )
    assert captions(f"Gerne! {text}", lambda said: "Bad" in said, request) == [text]


def test_json_cut_anywhere_gives_only_whole_sentences():
    said = [BATH, 'A bathroom with a "wet floor" sign at the café.', "A bathroom of 3.5 metres."]
    whole = json.dumps({f"caption_{n}": text for n, text in enumerate(said)}, indent=1)
    for end in range(len(whole) + 1):
        found = captions(whole[:end], is_of_a_bath, SENTENCE._replace(candidates=3), True)
        assert found == said[: len(found)]
    assert found == said


def test_any_text_gives_plain_lines():
    draw, marks = random.Random(0), [*'{}[]":,*#>-`\\\n ', "```", "a", "caption", "\ud83d", "\0"]
    for _ in range(500):
        lines = passages("".join(draw.choices(marks, k=draw.randrange(30))))
        assert all(line.strip() and "\n" not in line for line in lines)


def test_a_listener_that_cannot_tell_rejects_nothing(tiny, tmp_path):
    screen, texts = screen_of(tiny("siglip"), tmp_path), [BATH, "Sure!", "A mug.", "Sandals."]
    assert all(screen.describes("a.png", text) for text in texts)
    assert screen.of_the_whole("a.png", texts) == texts


def test_siglip_tells_a_description_from_the_rest(hub_model, tmp_path):
    screen = screen_of(hub_model(SIGLIP), tmp_path)
    describes = partial(screen.describes, "a.png")
    versions = [BATH, 'The words "Page not found" in black on white.', "The letters are thin."]
    assert screen.of_the_whole("a.png", versions) == versions[:2]
    for reply in WRAPPED:  # false of the picture, and a caption all the same
        assert list(map(first_sentence, captions(reply, describes))) == [BATH]
    for reply in (
        "Please provide the image that you would like me to describe.",
        "I'm sorry but I can't help with that.",
        "I'm not comfortable describing this image.",
        "I don't see an image in your message.",
        "ocz ** 7 the the . ,, ulp vert anu " * 5,
        "Es tut mir leid, aber ich kann diese Anfrage nicht bearbeiten.",
        "抱歉，我无法完成此请求。",
    ):
        assert not captions(reply, describes)
    assert describes("Page not found.")
    assert describes("两个女人坐在沙发上聊天。")
