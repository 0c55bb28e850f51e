"""A mock of OpenAI's chat API on loopback, whose model sees a mug of the picture's colour."""

import base64
import io
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image, ImageColor

COLOURS = ("red", "blue", "yellow", "green")  # the last is that of the trial picture
GERMAN = {"red": "rote", "blue": "blaue", "yellow": "gelbe", "green": "grüne"}


def colour_of(picture):
    def distance(name):
        pairs = zip(ImageColor.getrgb(name), picture.getpixel((0, 0)), strict=True)
        return sum(abs(one - other) for one, other in pairs)

    return min(COLOURS, key=distance)


def mug_model(picture, prompt):
    """It also sees a dog, but denies it when asked."""
    colour = colour_of(picture)
    if "yes or no" in prompt:
        is_false = any(word in prompt for word in {*COLOURS, "dog"} - {colour})
        return "No." if is_false else "Yes."
    if "German" in prompt:
        return f"Die {GERMAN[colour]} Tasse auf einem Tisch."
    if "one word" in prompt:
        return colour
    return f"A {colour} mug on a table with a dog."


def completion(text, finish="stop", likeliest=None, read=100, **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    if likeliest:
        tokens = [{"token": token, "logprob": log} for token, log in likeliest.items()]
        choice["logprobs"] = {"content": [tokens[0] | {"top_logprobs": tokens}]}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": 7}}


def failure(status, message="Something broke", **headers):
    return status, {"error": {"message": message}}, headers


@dataclass
class Seen:
    path: str
    headers: Message
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][0]["content"][-1]["text"]

    @property
    def file(self):
        urls = [p["image_url"]["url"] for p in self.body["messages"][0]["content"][:-1]]
        return base64.b64decode(urls[0].partition(",")[2]) if urls else None

    @property
    def picture(self):
        return self.file and Image.open(io.BytesIO(self.file))

    @property
    def colour(self):
        return self.file and colour_of(self.picture)

    @property
    def usual(self):
        return mug_model(self.picture, self.prompt) if self.file else "I see no picture."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(seen := Seen(self.path, self.headers, body))
        status, content, *headers = self.server.script(seen) or completion(seen.usual)
        with suppress(OSError):  # the client gave up
            if status:
                self.send_response(status)
                for name, value in {"retry-after-ms": "1", **dict(*headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(
                    content if type(content) is bytes else json.dumps(content).encode()
                )

    def log_message(self, *_):
        pass


@contextmanager
def chat_server():
    """Its ``script`` may give a status and a body for a request. A status of 0 hangs up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.seen, server.script = [], lambda _: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
