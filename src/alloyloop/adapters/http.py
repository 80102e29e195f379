"""HTTP with bounded retries, within a server's rate limit, and without leaking a token."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from alloyloop.domain.errors import Refusal

ATTEMPTS = 3
PAUSE_SECONDS = 0.5
LONGEST_PAUSE = 90.0
"""Rate limits mostly count by the minute. A server that asks for longer is left to a later tick."""
MAX_BYTES = 5 * 2**20
_LONGEST_OUTAGE = 5.0
_SPARE_REQUESTS = 1
"""Left of a rate limit, for another campaign that talks to the same server."""
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.PoolTimeout)

_quiet_until: dict[bytes, float] = {}
"""By host and port, when its rate limit has room again. A limit outlasts any one `Endpoint`."""


class HttpFault(Refusal):
    """A call that failed; `status` is None if there was no answer."""

    def __init__(self, message: str, status: int | None, sent: bool = True) -> None:
        super().__init__(message)
        self.status, self.sent = status, sent

    @property
    def passing(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500

    @property
    def had_no_effect(self) -> bool:
        """Whether the last attempt certainly changed nothing. A conflict may be its own echo, and a
        302 or 303 may lead to what was just made."""
        refusals = {301, 307, 308, *range(400, 500)} - {408, 409, 499}
        return not self.sent or self.status in refusals


class Oversized(HttpFault):
    """A reply past its limit. Asking again at once would bring the same."""


class Reply(NamedTuple):
    status: int
    content: bytes
    headers: httpx.Headers


class Endpoint:
    """Messages name the host only, since a webhook's path is a secret."""

    def __init__(
        self, url: str, timeout: float, token_env: str | None = None, token_header: str = ""
    ) -> None:
        """The token goes in `token_header` as it is, or else as a bearer token."""
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise Refusal("the address must start with http:// or https:// and name a host.")
        self._timeout, self._token_env, self._token_header = timeout, token_env, token_header

    def call(self, method: str, path: str = "", body: Any = None, attempts: int = ATTEMPTS) -> Any:
        """The reply as JSON; None if it is something else."""
        return self.parsed(self.request(method, path, body, attempts).content)

    def request(
        self,
        method: str,
        path: str = "",
        body: Any = None,
        attempts: int = ATTEMPTS,
        headers: Mapping[str, str] | None = None,
        most: int | None = None,
    ) -> Reply:
        """A successful reply of at most `most` bytes."""
        host, status = self._url.host, None
        for attempt in range(1, attempts + 1):
            self._keep_to_the_limit()
            pause, sent = PAUSE_SECONDS * attempt, True
            try:
                reply = self._once(method, path, body, headers or {}, most or MAX_BYTES)
            except httpx.HTTPError as error:
                status, cause, sent = None, type(error).__name__, not isinstance(error, _NEVER_SENT)
            else:
                self._note_the_limit(reply)
                if (status := reply.status) < 300:
                    return reply
                cause, request = f"it answered {status}", f"{method} {path}".strip()
                cause += ", a redirect, so check the address" * (status < 400)
                if not (fault := HttpFault(f"{host} refused {request}: {cause}.", status)).passing:
                    raise fault
                pause = min(_seconds(reply.headers, "retry-after") or pause, _LONGEST_OUTAGE)
            if attempt < attempts:
                time.sleep(pause)
        message = f"{host} cannot be reached ({cause}). The next tick tries again."
        raise HttpFault(message, status, sent)

    def parsed(self, content: bytes) -> Any:
        try:
            text = json.dumps(json.loads(content))
            # A server may echo the request's headers in an error.
            return json.loads(
                text.replace(json.dumps(self._token)[1:-1], "***") if self._token else text
            )
        except (ValueError, RecursionError):
            return None

    def _keep_to_the_limit(self) -> None:
        wait = _quiet_until.get(self._url.netloc, 0) - time.monotonic()
        if wait > LONGEST_PAUSE:
            message = f"{self._url.host} asks for a long pause. A later tick tries again."
            raise HttpFault(message, 429, sent=False)
        time.sleep(max(wait, 0))

    def _note_the_limit(self, reply: Reply) -> None:
        left, wait = reply.headers.get("x-ratelimit-remaining", ""), 0.0
        if reply.status == 429:
            wait = _seconds(reply.headers, "retry-after")
        elif left.isdecimal() and int(left) <= _SPARE_REQUESTS:
            # Both the reset and the server's clock are in whole seconds.
            wait = _seconds(reply.headers, "x-ratelimit-reset") + 1
        # No answer of a server silences it for more than an hour.
        _quiet_until[self._url.netloc] = time.monotonic() + min(wait, 3600)

    def _once(
        self, method: str, path: str, body: Any, headers: Mapping[str, str], most: int
    ) -> Reply:
        if token := self._token:
            if self._token_header:
                headers = {**headers, self._token_header: token}
            else:
                headers = {**headers, "Authorization": f"Bearer {token}"}
        url = (
            self._url.copy_with(raw_path=self._url.raw_path.rstrip(b"/") + path.encode())
            if path
            else self._url
        )
        proxied = url.host not in ("127.0.0.1", "localhost", "::1")
        options = {
            "timeout": self._timeout,
            "trust_env": proxied,
            "verify": proxied or url.scheme == "https",
        }
        content, deadline = bytearray(), time.monotonic() + self._timeout
        with httpx.stream(method, url, json=body, headers=headers, **options) as reply:  # type: ignore[arg-type]
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > most:
                    limit = f"{most / 2**20:g} MiB"
                    raise Oversized(f"{url.host} sent a reply of more than {limit}.", None)
                if time.monotonic() > deadline + self._timeout * len(content) / MAX_BYTES:
                    raise httpx.ReadError("the reply does not end")
            return Reply(reply.status_code, bytes(content), reply.headers)

    @property
    def _token(self) -> str:
        if not self._token_env:
            return ""
        token = os.environ.get(self._token_env, "").strip()
        # The name is not quoted: it may be a token that was pasted in its place.
        if not (token and token.isascii() and token.isprintable()):
            raise Refusal(
                "The environment variable that lab.token_env names does not hold a token. Set it "
                "where alloyloop runs; token_env takes the variable's name, not the token."
            )
        return token


def _seconds(headers: httpx.Headers, name: str) -> float:
    """How far off a header is: a duration, or a date or Unix time by the server's own clock."""
    with suppress(ValueError, OverflowError):
        now = (
            parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
        )
        if not (written := headers.get(name, "")).isdecimal():
            return max(parsedate_to_datetime(written).timestamp() - now, 0)
        return max(int(written) - now * (int(written) > 10**9), 0)
    return 0
