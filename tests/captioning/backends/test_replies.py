from pathlib import Path

from tellapart.captioning.backends.chat import Question
from tellapart.captioning.backends.replies import Replies
from tests.captioning.scripted import World

STORED = Path(__file__).parents[2] / "stored" / "v1" / "cache"


def test_stored_replies_are_read_and_not_asked_again(monkeypatch):
    monkeypatch.setenv("TELLAPART_CACHE", str(STORED))
    world = World()
    replies = Replies(world, "scripted", {"a": "0123456789abcdef"})
    question = Question("a", "Is there a mug?")
    assert (replies.answer([question]), world.asked) == ({question: 6.0}, [])
