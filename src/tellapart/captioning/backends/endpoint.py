"""A server of OpenAI's chat API. This is the only code that sends a picture anywhere."""

import base64
import io
import os
import re
import threading
from collections import Counter
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from tellapart.captioning.backends.served import NoReplyError, Reply, prose_of
from tellapart.core.errors import ConfigError, ModelError
from tellapart.text.wrappers import has_reasoning

ROOM_TO_THINK = 2048  # tokens
LIKELIEST = 5  # tokens whose probabilities are asked for; some servers allow no more
JPEG_QUALITY = 90
SHORTEST_SECRET = 8  # local servers are given keys such as "none", which are also words
TRIAL, TRIAL_COLOUR, TRIAL_TOKENS = "What colour is this? Answer in one word.", "green", (16, 1024)
# Each is left out if the server objects to it. max_tokens then gives way to its newer name.
OPTIONAL = ("logprobs", "temperature", "seed", "max_tokens")


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None

    @property
    def has_reasoned(self) -> bool:
        apart = self.message.reasoning or self.message.reasoning_content
        return bool(apart) or has_reasoning(self.message.text)

    @property
    def first_word(self) -> list[tuple[str, float]]:
        tokens = self.logprobs.content or [] if self.logprobs and not self.has_reasoned else []
        first = next((one for one in tokens if any(map(str.isalpha, one.token))), None)
        likeliest = first.top_logprobs or [first] if first else []
        return [(one.token, one.logprob) for one in likeliest if one.logprob is not None]


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    """What is read of a reply. The openai package takes any body on trust."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _RequestError(NoReplyError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    def __init__(self, url: str, model: str, concurrency: int, timeout: float | None) -> None:
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        self.address, self.model, self.concurrency = _shown(url), model, concurrency
        self.used: Counter[str] = Counter()  # requests, and tokens read and written
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ConfigError("OPENAI_API_KEY holds a character that no key has. Set it again.")
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            timeout=timeout or openai.DEFAULT_TIMEOUT,
            # A redirect, or a proxy of plain HTTP, would show the pictures to another address.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=self.address.startswith("https:")
            ),
        )
        self._left_out: set[str] = set()
        self._thinks = self._is_tried = self._is_in_doubt = False
        self._counting = threading.Lock()

    @property
    def name(self) -> str:
        return f"{self.address} {self.model}"

    def close(self) -> None:
        self._client.close()

    def begin(self) -> None:
        """Tries a picture of our own, to learn what the server takes and whether it thinks."""
        if self._is_tried:
            return
        try:
            trial = self._negotiated()
        except _RequestError as error:
            raise ModelError(self._explained(error)) from None
        self._thinks = trial.choices[0].has_reasoned or not trial.choices[0].message.text
        if self._is_blind(trial):
            raise ModelError(
                f"{self.model} at {self.address} takes no images: the server drops them. "
                "Name a vision model with --model."
            )
        self._is_tried = True

    def check(self) -> None:
        if not self._is_in_doubt:
            return
        self._is_in_doubt = False
        try:
            self._trial(TRIAL_TOKENS[0])
        except _RequestError as error:
            resume = "What was answered is kept, and the same command goes on from there."
            raise ModelError(f"{self._explained(error)} {resume}") from None

    def reply(
        self, picture: Image.Image, prompt: str, max_tokens: int, seed: int | None, odds: bool
    ) -> Reply:
        has_room = self._thinks
        tokens = max_tokens + ROOM_TO_THINK * has_room
        try:
            choice = self._complete(picture, prompt, tokens, seed, odds).choices[0]
        except _RequestError:
            self._is_in_doubt = True
            raise
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise NoReplyError("the model refused")
        text, is_cut_off = prose_of(choice.message.text), choice.finish_reason == "length"
        if is_cut_off and not has_room and (choice.has_reasoned or not text):
            self._thinks = True
            return self.reply(picture, prompt, max_tokens, seed, odds)
        if is_cut_off and has_room and not choice.has_reasoned:
            text = ""  # reasoning whose opening tag was in the prompt, and which never closed
        return Reply(self._without_key(text), is_cut_off, choice.first_word)

    def _negotiated(self) -> _Completion:
        while True:
            try:
                trial = self._trial(TRIAL_TOKENS[0])
                break
            except _RequestError as error:
                sent = [name for name in OPTIONAL if name not in self._left_out]
                named = [name for name in sent if name in str(error).lower()]
                suspects = named or [name for name in sent if name == "logprobs"]
                if error.status not in (400, 403, 422, 500, 501) or not suspects:
                    raise
                self._left_out.add(suspects[0])
        is_cut_off = trial.choices[0].finish_reason == "length"
        return self._trial(TRIAL_TOKENS[1]) if is_cut_off else trial

    def _trial(self, max_tokens: int) -> _Completion:
        picture = Image.new("RGB", (64, 64), TRIAL_COLOUR)
        return self._complete(picture, TRIAL, max_tokens, None, odds=True, is_trial=True)

    def _is_blind(self, trial: _Completion) -> bool:
        """Some servers drop a picture in silence. Then it costs less than one more word does."""
        seen = trial.usage and trial.usage.prompt_tokens
        if not seen or TRIAL_COLOUR in trial.choices[0].message.text.lower():
            return False
        try:
            usage = self._complete(None, f"{TRIAL} Thanks", TRIAL_TOKENS[0], None, False).usage
        except _RequestError:
            return False
        return usage is not None and (usage.prompt_tokens or 0) > seen

    def _complete(
        self,
        picture: Image.Image | None,
        prompt: str,
        max_tokens: int,
        seed: int | None,
        odds: bool,
        is_trial: bool = False,
    ) -> _Completion:
        settings: dict[str, Any] = {"max_tokens": max_tokens, "temperature": int(seed is not None)}
        settings |= {"seed": seed or 0} if seed is not None or is_trial else {}
        settings |= {"logprobs": True} if odds else {}
        settings = {name: value for name, value in settings.items() if name not in self._left_out}
        settings |= {"top_logprobs": LIKELIEST} if "logprobs" in settings else {}
        settings |= {} if "max_tokens" in settings else {"max_completion_tokens": max_tokens}
        parts: list[Any] = [_as_part(picture)] if picture else []
        parts.append({"type": "text", "text": prompt})
        self._count(requests=1)
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model, messages=[{"role": "user", "content": parts}], **settings
            )
            completion = _Completion.model_validate_json(response.content)
        except (openai.APIError, ValidationError) as error:
            failure = _RequestError(self._cause(error), getattr(error, "status_code", None))
        else:
            usage = completion.usage or _Usage()
            self._count(read=usage.prompt_tokens or 0, written=usage.completion_tokens or 0)
            return completion
        raise failure  # out here it has no context, which would hold the key

    def _count(self, **amounts: int) -> None:
        with self._counting:
            self.used.update(amounts)

    def _cause(self, error: Exception) -> str:
        if isinstance(error, openai.APITimeoutError):
            return "no reply came in time"
        if isinstance(error, openai.APIConnectionError):
            return f"the connection failed ({self._without_key(str(error.__cause__ or error))})"
        if not isinstance(error, openai.APIStatusError):
            return "the reply was no chat completion"
        if error.status_code == 401:  # its words often quote a part of the key
            return "the server answered 401"
        body = error.body if isinstance(error.body, dict) else {}
        said = self._without_key(str(body.get("message") or body.get("detail") or error.body or ""))
        words = "" if said.lstrip().startswith("<") else " ".join(said.split())[:300].rstrip(".")
        return f"the server answered {error.status_code}" + (f" ({words})" if words else "")

    def _explained(self, error: _RequestError) -> str:
        name = f"that {self.model!r} is its name for a model that takes images"
        if error.status in (401, 403):
            mend = "Check the key in OPENAI_API_KEY." if self._key else "Set OPENAI_API_KEY."
        elif error.status == 429:
            mend = "It is busy, or the key's quota is spent. Wait, or lower --concurrency."
        elif error.status is None:
            mend = "Check the address, which usually ends in /v1, and that the server is running."
            mend += " A slow one needs a longer --timeout." if "in time" in str(error) else ""
        elif error.status < 400:
            mend = "Redirects are not followed. Give --endpoint the address that it leads to."
        elif error.status in (404, 405):
            mend = f"Check the address, which usually ends in /v1, and {name}."
        else:
            mend = f"Check {name}."
        return f"Cannot caption through {self.address}: {error}. {mend}"

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= SHORTEST_SECRET else text


def _shown(url: str) -> str:
    """The address less any password or query."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or re.search(r"[\s\x00-\x1f\x7f]", url):
        raise ConfigError("--endpoint must be an address such as http://localhost:11434/v1.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _as_part(picture: Image.Image) -> dict[str, Any]:
    file = io.BytesIO()
    picture.copy().save(file, "JPEG", quality=JPEG_QUALITY)  # saving is not safe across threads
    url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
