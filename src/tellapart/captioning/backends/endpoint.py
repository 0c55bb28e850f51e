"""A model behind OpenAI's chat API: what it is, what it takes, and one request to it."""

import base64
import io
import json
import threading
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from PIL import Image
from pydantic import ValidationError

from tellapart.captioning.backends.completion import Choice, Completion, RequestError, Usage
from tellapart.captioning.backends.connection import Connection
from tellapart.captioning.backends.served import FEWEST_TOKENS, NoReplyError, Reply, prose_of
from tellapart.core.errors import ConfigError, ModelError
from tellapart.text.wrappers import has_reasoning

ROOM_TO_THINK = 2048  # tokens
LIKELIEST = 5  # tokens whose probabilities are asked for; some servers allow no more
JPEG_QUALITY = 90
TRIAL, TRIAL_COLOUR = "What colour is this? Answer in one word.", "green"
# Each is left out if the server objects to it. max_tokens then gives way to its newer name.
OPTIONAL = ("logprobs", "response_format", "temperature", "max_tokens")
IDENTIFYING = ("id", "created", "root", "meta", "digest")  # of an entry in the list of models
DAY = 86_400  # seconds


class Endpoint:
    def __init__(self, connection: Connection, model: str, fields: Mapping[str, Any]) -> None:
        try:
            asked = json.dumps(dict(fields), sort_keys=True, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"--request takes values of JSON: {error}.") from None
        for name in {"model", "messages", "stream"} & set(fields):
            raise ConfigError(f"--request cannot set {name}.")
        self.model, self.address, self._connection = model, connection.address, connection
        self.name = f"{self.address} {connection.url.params} {model} {asked}"
        self.used: Counter[str] = Counter()  # requests, and tokens read and written
        self._fields = {name: value for name, value in fields.items() if name != "detail"}
        self._detail = {"detail": fields["detail"]} if "detail" in fields else {}
        self._left_out = {"max_tokens"} if "max_completion_tokens" in fields else set()
        self._left_out |= {name for name, value in fields.items() if value is None}
        self._thinks = self._thinks_aloud = False
        self._doubt: RequestError | None = None
        self._counting = threading.Lock()

    def begin(self) -> str:
        """Tries a picture of our own, and returns what the server says of its model."""
        try:
            trial = self._negotiated()
        except RequestError as error:
            raise ModelError(self._explained(error)) from None
        choice = trial.choices[0]
        self._thinks |= choice.has_reasoned or not choice.text
        if not prose_of(choice.text).startswith("{"):  # some take a schema and ignore it
            self._left_out.add("response_format")
        if self._is_blind(trial):
            raise ModelError(
                f"{self.model} at {self.address} takes no images: the server drops them. "
                "Name a vision model with --model."
            )
        entry = self._listed()
        if isinstance(made := entry.get("created"), int) and abs(made - time.time()) < DAY:
            time.sleep(1)  # Ollama gives the time of the file, llama.cpp and vLLM of the request
            entry["created"] = made if self._listed().get("created") == made else None
        return json.dumps([trial.model, *map(entry.get, IDENTIFYING)], sort_keys=True)

    def check(self) -> None:
        doubt, self._doubt = self._doubt, None
        try:
            if doubt and doubt.status == 402:  # there may be just enough credit for the trial
                raise doubt
            if doubt:
                self._trial(FEWEST_TOKENS)
        except RequestError as error:
            resume = "What was answered is kept, and the same command goes on from there."
            raise ModelError(f"{self._explained(error)} {resume}") from None

    def reply(
        self, picture: Image.Image, prompt: str, max_tokens: int, texts: int, odds: bool
    ) -> Reply:
        has_room = self._thinks
        tokens = max_tokens + ROOM_TO_THINK * has_room
        try:
            choice = self._complete(picture, prompt, tokens, texts, odds).choices[0]
        except RequestError as error:
            self._doubt = error
            raise
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise NoReplyError("the model refused")
        if not has_room and _ran_out_thinking(choice, tokens):
            self._thinks = True
            return self.reply(picture, prompt, max_tokens, texts, odds)
        text, is_cut_off = prose_of(choice.text), choice.finish_reason == "length"
        if is_cut_off and self._thinks_aloud and not choice.has_reasoned:
            text = ""  # reasoning whose opening tag was in the prompt, and which never closed
        return Reply(self._connection.without_secrets(text), is_cut_off, choice.first_word)

    def _negotiated(self) -> Completion:
        while True:
            try:
                trial = self._trial(FEWEST_TOKENS)
                break
            except RequestError as error:
                sent = [n for n in OPTIONAL if n not in self._left_out and n not in self._fields]
                named = [name for name in sent if name in str(error).lower()]
                suspects = named or [name for name in sent if name in OPTIONAL[:2]]
                if error.status not in (400, 403, 422, 500, 501) or not suspects:
                    raise
                self._left_out.add(suspects[0])
        choice = trial.choices[0]
        if choice.finish_reason != "length" or choice.text.lstrip().startswith("{"):
            return trial
        self._thinks = _ran_out_thinking(choice, FEWEST_TOKENS)
        return self._trial(ROOM_TO_THINK // 2)

    def _trial(self, max_tokens: int) -> Completion:
        picture = Image.new("RGB", (64, 64), TRIAL_COLOUR)
        return self._complete(picture, TRIAL, max_tokens, 1, odds=True)

    def _is_blind(self, trial: Completion) -> bool:
        """Some servers drop a picture in silence. Then it costs less than one more word does."""
        seen = trial.usage and trial.usage.prompt_tokens
        if not seen or TRIAL_COLOUR in trial.choices[0].text.lower():
            return False
        try:
            usage = self._complete(None, f"{TRIAL} Thanks", FEWEST_TOKENS, 1, odds=False).usage
        except RequestError:
            return False
        return usage is not None and (usage.prompt_tokens or 0) > seen

    def _listed(self) -> dict[str, Any]:
        """llama.cpp lists one model, and answers to any name."""
        try:
            entries = json.loads(self._connection.send("models"))["data"]
            own = [one for one in entries if one["id"] in (self.model, f"{self.model}:latest")]
            [entry] = own[:1] or entries
            return dict(entry)
        except (RequestError, ValueError, LookupError, TypeError):
            return {}

    def _complete(
        self, picture: Image.Image | None, prompt: str, max_tokens: int, texts: int, odds: bool
    ) -> Completion:
        limit = "max_completion_tokens" if "max_tokens" in self._left_out else "max_tokens"
        body: dict[str, Any] = {"model": self.model, limit: max_tokens, "temperature": 0}
        if odds and "logprobs" not in self._left_out:
            body |= {"logprobs": True, "top_logprobs": LIKELIEST}
        if texts and "response_format" not in self._left_out:
            body["response_format"] = _schema(texts)
        parts = [_as_part(picture, self._detail)] if picture else []
        body["messages"] = [{"role": "user", "content": [*parts, {"type": "text", "text": prompt}]}]
        body = {name: v for name, v in (body | self._fields).items() if name not in self._left_out}
        self._count(requests=1)
        try:
            said = Completion.model_validate_json(self._connection.send("chat/completions", body))
        except ValidationError:
            raise RequestError("the reply was no chat completion") from None
        except RequestError as error:
            if error.status != 400 or "output limit" not in str(error):
                raise
            said = Completion(choices=[Choice(finish_reason="length")])  # GPT-5, still thinking
        self._thinks_aloud |= has_reasoning(said.choices[0].text)
        usage = said.usage or Usage()
        self._count(read=usage.prompt_tokens or 0, written=usage.completion_tokens or 0)
        return said

    def _count(self, **amounts: int) -> None:
        with self._counting:
            self.used.update(amounts)

    def _explained(self, error: RequestError) -> str:
        name = f"that {self.model!r} is its name for a model that takes images"
        if error.status in (401, 403) or "api key" in str(error).lower():
            mend = f"Put this server's key in {self._connection.key_variable}, or check it there."
            mend += " OPENAI_API_KEY is sent only to https://api.openai.com."
        elif error.status == 402:
            mend = "The key's account is out of credit. Add some, or raise the key's limit."
        elif error.status == 429:
            mend = "Its rate limit has not passed. Try later, or lower --concurrency."
        elif error.status is None or error.status < 300:
            mend = "Check the address, which usually ends in /v1, and that the server is running."
            mend += " A slow one needs a longer --timeout." if "in time" in str(error) else ""
        elif error.status < 400:
            mend = "Redirects are not followed. Give --endpoint the address that it leads to."
        elif error.status in (404, 405):
            mend = f"Check the address, which usually ends in /v1, and {name}."
        else:
            mend = f"Check {name}{', and each --request' if self._fields else ''}."
        return f"Cannot caption through {self.address}: {error}. {mend}"


def _ran_out_thinking(choice: Choice, max_tokens: int) -> bool:
    """Gemini hides its reasoning, which leaves a stub far shorter than the limit."""
    is_stub = 4 * len(choice.text.split()) <= max_tokens and len(choice.text) < 2 * max_tokens
    return choice.finish_reason == "length" and (choice.has_reasoned or is_stub)


def _schema(texts: int) -> dict[str, Any]:
    """A field for each text, since not every server holds an array to its length."""
    fields = {f"caption_{number + 1}": {"type": "string"} for number in range(texts)}
    shape = {"properties": fields, "required": list(fields), "additionalProperties": False}
    schema = {"name": "captions", "strict": True, "schema": {"type": "object", **shape}}
    return {"type": "json_schema", "json_schema": schema}


def _as_part(picture: Image.Image, detail: Mapping[str, Any]) -> dict[str, Any]:
    file = io.BytesIO()
    picture.copy().save(file, "JPEG", quality=JPEG_QUALITY)  # saving is not safe across threads
    url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url, **detail}}
