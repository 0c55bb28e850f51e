"""What is read of a chat server's replies: a completion, or an error."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2
from pydantic import BaseModel, Field
from pydantic_core import from_json

from tellapart.captioning.backends.served import NoReplyError
from tellapart.text.wrappers import has_reasoning


class Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: "list[Token] | None" = None


class Logprobs(BaseModel):
    content: list[Token] | None = None


class Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class Choice(BaseModel):
    message: Message = Message()
    finish_reason: str | None = None
    logprobs: Logprobs | None = None

    @property
    def text(self) -> str:
        if isinstance(parts := self.message.content, list):
            return "".join(
                str(part.get("text", "")) for part in parts if part.get("type") == "text"
            )
        return parts or ""

    @property
    def has_reasoned(self) -> bool:
        apart = self.message.reasoning or self.message.reasoning_content
        return bool(apart) or has_reasoning(self.text)

    @property
    def first_word(self) -> list[tuple[str, float]]:
        tokens = self.logprobs.content or [] if self.logprobs and not self.has_reasoned else []
        first = next((one for one in tokens if any(map(str.isalpha, one.token))), None)
        likeliest = first.top_logprobs or [first] if first else []
        return [(one.token, one.logprob) for one in likeliest if one.logprob is not None]


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None
    model: str | None = None


@dataclass
class RequestError(NoReplyError):
    message: str
    status: int | None = None  # None if no reply came
    wait: float = 0  # the seconds that the server asked for

    def __str__(self) -> str:
        return self.message

    @property
    def may_pass(self) -> bool:
        return self.status in (None, 408, 409, 500, 502, 503, 504, 529)


def failure_in(
    reply: httpx2.Response, content: bytes, hide: Callable[[str], str]
) -> RequestError | None:
    """OpenRouter sends status 200 before the model has run, and then the error in the body."""
    body: Any = content.decode(errors="replace")
    with suppress(ValueError):
        body = from_json(content)
    status, error = reply.status_code, body
    match body:
        case {"error": inner} | {"choices": [{"error": inner}, *_]} if inner:
            error = inner
        case {"choices": [{"finish_reason": "error"}, *_]}:
            error = "the model failed"
        case _ if reply.is_success:
            return None
    fields = error if isinstance(error, dict) else {}
    if reply.is_success:
        status = int(fields["code"]) if fields.get("code") in range(400, 600) else 502
    if fields.get("code") == "insufficient_quota":  # a 429 of OpenAI's that no wait will end
        status = 402
    said = hide(str(fields.get("message") or fields.get("detail") or error))
    words = " ".join(said.split())[:300].rstrip(".")
    words = f" ({words})" if words and words[0] != "<" and status != 401 else ""  # may quote a key
    wait = 0.0
    for header, unit in ("retry-after", 1), ("retry-after-ms", 0.001):
        with suppress(KeyError, ValueError):
            wait = max(0, float(reply.headers[header]) * unit)
    return RequestError(f"the server answered {status}{words}", status, wait)
