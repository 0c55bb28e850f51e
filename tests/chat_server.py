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
    """It says no to a dog, and to another colour."""
    colour = colour_of(picture)
    if "yes or no" in prompt:
        is_false = any(word in prompt for word in {*COLOURS, "dog"} - {colour})
        return "No." if is_false else "Yes."
    if "German" in prompt:
        return f"Die {GERMAN[colour]} Tasse auf einem Tisch."
    if "one word" in prompt:
        return colour
    return f"A {colour} mug on a table."


def completion(text, finish="stop", likeliest=None, read=100, model=None, **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    if likeliest:
        tokens = [{"token": token, "logprob": log} for token, log in likeliest.items()]
        choice["logprobs"] = {"content": [tokens[0] | {"top_logprobs": tokens}]}
    usage = {"prompt_tokens": read, "completion_tokens": 7}
    return 200, {"choices": [choice], "usage": usage, "model": model}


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
    def fields(self):
        """Those of the schema that it asks for."""
        wanted = self.body.get("response_format")
        return wanted["json_schema"]["schema"]["required"] if wanted else []

    @property
    def usual(self):
        return mug_model(self.picture, self.prompt) if self.file else "I see no picture."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(seen := Seen(self.path, self.headers, body))
        usual = json.dumps(dict.fromkeys(seen.fields, seen.usual)) if seen.fields else seen.usual
        self.answer(*self.server.script(seen) or completion(usual))

    def do_GET(self):
        self.answer(200, {"data": self.server.models()})

    def answer(self, status, content, headers=()):
        with suppress(OSError):  # the client gave up
            if status:
                self.send_response(status)
                for name, value in dict(headers).items():
                    self.send_header(name, value)
                self.end_headers()
                content = json.dumps(content).encode() if type(content) is dict else content
                for chunk in [content] if type(content) is bytes else content:
                    self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@contextmanager
def chat_server():
    """Its ``script`` may give a status and a body for a request. A status of 0 hangs up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.seen, server.script, server.models = [], lambda _: None, list
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
