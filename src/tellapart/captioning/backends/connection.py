"""HTTP to a chat server: whose key goes to it, how long it is waited for, and how much is read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal

from tellapart.captioning.backends.completion import RequestError, failure_in
from tellapart.core import progress
from tellapart.core.errors import ConfigError

MOST_BYTES = 1_000_000
TRIES, TRIES_IF_LIMITED = 3, 10  # the waits between ten add up to four minutes
LONGEST_WAIT, LONGEST_ASKED_WAIT = 60, 600  # seconds
SHORTEST_SECRET = 8  # local servers are given keys such as "none", which are also words


class Connection:
    def __init__(self, endpoint: str, timeout: float, portal: BlockingPortal) -> None:
        self.url, self._timeout, self._portal = parsed(endpoint), timeout, portal
        self.address = str(self.url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self.key_variable, headers = credentials(self.url)
        values = *self.url.params.values(), self.url.password, os.getenv(self.key_variable, "")
        self._secrets = [value.strip() for value in values]
        self._context = copy_context()  # the caller's, which has the display
        # A redirect, or a proxy of plain HTTP, would show the pictures to another address.
        self.client = httpx2.AsyncClient(
            headers=headers,
            timeout=None,
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=False,
            trust_env=self.url.scheme == "https",
        )

    def send(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        """A GET, or with a ``body`` a POST."""
        return bytes(self._portal.call(self._retried, path, body))

    def without_secrets(self, text: str) -> str:
        text = text.replace(f"?{self.url.query.decode()}", "") if self.url.query else text
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]") if len(secret) >= SHORTEST_SECRET else text
        return text

    async def _retried(self, path: str, body: dict[str, Any] | None) -> bytes:
        for tried in range(1, TRIES_IF_LIMITED):
            try:
                return await self._exchange(path, body)
            except RequestError as error:
                is_limited = error.status == 429
                wait = error.wait or min(2 ** (tried - 1), LONGEST_WAIT)
                tries = TRIES_IF_LIMITED if is_limited else TRIES if error.may_pass else 1
                if tried >= tries or wait > LONGEST_ASKED_WAIT:
                    raise
            if is_limited:
                self._context.run(progress.note, f"The server's rate limit: waiting {wait:g} s.")
            await anyio.sleep(wait)
        return await self._exchange(path, body)

    async def _exchange(self, path: str, body: dict[str, Any] | None) -> bytes:
        url, content = self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path}"), bytearray()
        try:
            with anyio.fail_after(self._timeout):
                async with self.client.stream("POST" if body else "GET", url, json=body) as reply:
                    async for chunk in reply.aiter_bytes():
                        content += chunk
                        if len(content) > MOST_BYTES:
                            raise RequestError("the reply was over 1 MB", reply.status_code)
        except TimeoutError:
            raise RequestError("no reply came in time") from None
        except httpx2.HTTPError as error:
            cause = self.without_secrets(str(error)) or type(error).__name__
            raise RequestError(f"the connection failed ({cause})") from None
        if failure := failure_in(reply, bytes(content), self.without_secrets):
            raise failure
        return bytes(content)


@contextmanager
def connect(endpoint: str, timeout: float) -> Iterator[Connection]:
    """Requests run in an event loop, as only there can one be cancelled at a deadline."""
    with start_blocking_portal() as portal:
        connection = Connection(endpoint, timeout, portal)
        with portal.wrap_async_context_manager(connection.client):
            yield connection


def parsed(endpoint: str) -> httpx2.URL:
    try:
        url = httpx2.URL(endpoint.strip())
        is_whole = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
    except (httpx2.InvalidURL, ValueError):
        is_whole = False
    if not is_whole or " " in endpoint.strip():
        raise ConfigError("--endpoint must be an address such as http://localhost:11434/v1.")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions"), fragment=None)


def credentials(url: httpx2.URL) -> tuple[str, dict[str, str]]:
    """The variable that holds this server's key, and the headers for it."""
    is_openai = url.scheme == "https" and f".{url.host}".endswith(".api.openai.com")
    variable = "OPENAI_API_KEY" if is_openai else "TELLAPART_API_KEY"
    lines = [f"Authorization: Bearer {key}"] if (key := os.getenv(variable, "").strip()) else []
    if is_openai:
        lines.append(f"OpenAI-Organization: {os.getenv('OPENAI_ORG_ID', '')}")
        lines.append(f"OpenAI-Project: {os.getenv('OPENAI_PROJECT_ID', '')}")
        lines += os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()
    if not all(line.isascii() and line.isprintable() for line in lines):
        raise ConfigError(f"{variable} or a header holds a character that none has. Set it again.")
    pairs = (line.partition(":") for line in lines)
    return variable, {name.strip(): value.strip() for name, _, value in pairs if value.strip()}
