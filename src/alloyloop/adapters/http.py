"""HTTP with bounded retries, within a server's rate limit, and without leaking a token."""

import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from alloyloop.adapters.network import failure_cause, open_response
from alloyloop.domain.errors import Refusal

ATTEMPTS = 3
"""How often a request is tried in all, if it meets a transient fault."""
PAUSE_SECONDS = 0.5
"""The pause after the first failed attempt. It grows in proportion with each attempt."""
LONGEST_PAUSE = 90.0
"""The most seconds that a tick waits for a rate limit. Most limits count by the minute."""
MAX_BYTES = 5 * 2**20
"""The default limit on the size of a reply."""
_LONGEST_OUTAGE = 5.0
"""The most seconds that a tick waits after a 5xx status."""
_SPARE_REQUESTS = 1
"""How many requests of a rate limit are left for other campaigns that use the same server."""
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.PoolTimeout)
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]+)?")

_quiet_until: dict[bytes, tuple[float, float]] = {}
"""By host and port: the monotonic time at which a pause ends, and the most seconds to wait.

It is global because a server's request for a pause outlasts any one `Endpoint`.
"""


class Reply(NamedTuple):
    """A server's complete answer to one request, with the address that was asked."""

    status: int
    content: bytes
    headers: httpx.Headers
    url: httpx.URL


class HttpFault(Refusal):
    """An HTTP request that failed, with or without an answer.

    The message quotes nothing of the reply. A caller may quote `content`.
    """

    summary: str
    """What happened, without a final full stop and without `retry_note`."""
    status: int | None
    """The HTTP status, or None if there was no answer."""
    sent: bool
    """Whether the request may have reached the server."""
    content: bytes
    """The body of the reply."""

    def __init__(
        self,
        summary: str,
        status: int | None,
        sent: bool = True,
        content: bytes = b"",
        retry_note: str = "",
    ) -> None:
        """`retry_note` is a sentence for the end of the message, on when the call is repeated."""
        super().__init__(f"{summary}. {retry_note}" if retry_note else f"{summary}.")
        self.summary, self.status, self.sent, self.content = summary, status, sent, content

    @property
    def is_transient(self) -> bool:
        """Whether a retry may succeed: there was no answer, a 429 or a 5xx."""
        return self.status is None or self.status == 429 or self.status >= 500

    @property
    def had_no_effect(self) -> bool:
        """Whether the last attempt certainly changed nothing on the server.

        A 409 may be a conflict with the request's own effect, and a 302 or 303 may lead to the
        record that it has just made. So these do not count.
        """
        refusals = {301, 307, 308, *range(400, 500)} - {408, 409, 499}
        return not self.sent or self.status in refusals


class Oversized(HttpFault):
    """A reply that is larger than its limit. It is not retried, since it would be the same."""


class Paused(HttpFault):
    """The server has asked for a longer pause than a tick waits."""


class Endpoint:
    """An HTTP client for one server, with retries, rate limits and an optional token.

    Its messages name only the host, since a webhook's path is a secret.
    """

    def __init__(
        self, url: str, timeout: float, token_env: str | None = None, token_header: str = ""
    ) -> None:
        """Checks the address, without contacting the server.

        `token_env` names the variable that holds the token. The token is sent in `token_header` if
        that is given, and otherwise as a bearer token. `timeout` is in seconds.
        """
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise Refusal("the address must start with http:// or https:// and name a host.")
        self._timeout, self._token_env, self._token_header = timeout, token_env, token_header

    def call(self, method: str, path: str = "", body: Any = None, attempts: int = ATTEMPTS) -> Any:
        """Sends a request, and returns the reply as parsed JSON, or None if it is not JSON."""
        return self.parsed(self.request(method, path, body, attempts).content)

    def request(
        self,
        method: str,
        path: str | httpx.URL = "",
        body: Any = None,
        attempts: int = ATTEMPTS,
        headers: Mapping[str, str] | None = None,
        max_bytes: int | None = None,
        follow: bool = False,
    ) -> Reply:
        """Sends a request and returns its 2xx reply. Raises `HttpFault` for any other outcome.

        `path` lies under the endpoint's address, or is an address from `linked`. With `follow`,
        redirects are followed on the same origin.
        """
        url = self._address(path) if isinstance(path, str) else path
        request = f"{method} {path}".strip() if isinstance(path, str) else "a link"
        for _ in range(_MAX_REDIRECTS + 1):
            reply = self._retried(
                method, url, body, attempts, headers or {}, max_bytes or MAX_BYTES
            )
            if reply.status < 300:
                return reply
            location = reply.headers.get("location")
            if not (follow and location and reply.status in _REDIRECTS):
                break
            if not (target := self.linked(reply, location)):
                break
            if reply.status == 303:
                method, body = "GET", None
            url = target
        cause = f"it answered {reply.status}"
        if reply.status < 400:
            cause += ", a redirect, so check the address"
        summary = f"{self._url.host} refused {request}: {cause}"
        raise HttpFault(summary, reply.status, content=reply.content)

    def linked(self, reply: Reply, reference: str) -> httpx.URL | None:
        """The address of a link in a reply, or None if it is invalid or on another origin.

        The token goes with every request, so no link may lead away from the server.
        """
        try:
            url = reply.url.join(reference)
        except (httpx.InvalidURL, ValueError):
            return None
        origin = self._url.scheme, self._url.host, self._url.port
        return url if (url.scheme, url.host, url.port) == origin and not url.userinfo else None

    def parsed(self, content: bytes) -> Any:
        """The content as parsed JSON with the token masked, or None if it is not JSON.

        JSON can hold a lone surrogate, which no file can store. That becomes a question mark.
        """
        try:
            text = json.dumps(json.loads(content), ensure_ascii=False)
            return json.loads(self.redacted(text).encode(errors="replace"))
        except (ValueError, RecursionError):
            return None

    def redacted(self, text: str) -> str:
        """The text with `***` in place of the token, which a server may repeat in an error."""
        if token := self._token:
            for spelling in (json.dumps(token)[1:-1], token, quote(token, safe="")):
                text = text.replace(spelling, "***")
        return text

    def _address(self, path: str) -> httpx.URL:
        """The full address of a path under the endpoint's own."""
        if not path:
            return self._url
        return self._url.copy_with(raw_path=self._url.raw_path.rstrip(b"/") + path.encode())

    def _retried(
        self,
        method: str,
        url: httpx.URL,
        body: Any,
        attempts: int,
        headers: Mapping[str, str],
        max_bytes: int,
    ) -> Reply:
        """The first reply that is not a 429 or a 5xx. Raises `HttpFault` if all attempts fail."""
        for attempt in range(1, attempts + 1):
            self._wait_for_rate_limit()
            pause, sent, content = PAUSE_SECONDS * attempt, True, b""
            try:
                reply = self._once(method, url, body, headers, max_bytes)
            except httpx.HTTPError as error:
                status, cause, sent = None, failure_cause(error), not isinstance(error, _NEVER_SENT)
            else:
                self._note_rate_limit(reply)
                status, cause, content = reply.status, f"it answered {reply.status}", reply.content
                if status != 429 and status < 500:
                    return reply
                retry_after = _retry_after(reply.headers)
                if status == 503 and retry_after > _LONGEST_OUTAGE:
                    raise self._paused(status, sent=True)
                pause = min(retry_after or pause, _LONGEST_OUTAGE)
            if attempt < attempts:
                time.sleep(pause)
        summary = f"{self._url.host} cannot be reached ({cause})"
        raise HttpFault(summary, status, sent, content, retry_note="The next tick tries again.")

    def _paused(self, status: int, sent: bool) -> Paused:
        """The fault for a server that asks for a longer pause than a tick waits."""
        summary = f"{self._url.host} asks for a long pause"
        return Paused(summary, status, sent, retry_note="A later tick tries again.")

    def _wait_for_rate_limit(self) -> None:
        """Sleeps until the server may be asked again. Raises `Paused` if that takes too long."""
        until, longest = _quiet_until.get(self._url.netloc, (0, 0))
        wait = max(until - time.monotonic(), 0)
        if wait > longest:
            raise self._paused(429, sent=False)
        time.sleep(wait)

    def _note_rate_limit(self, reply: Reply) -> None:
        """Remembers how long the reply's headers ask this client to wait."""
        remaining, wait, longest = (
            reply.headers.get("x-ratelimit-remaining", ""),
            0.0,
            LONGEST_PAUSE,
        )
        if reply.status == 503:
            wait, longest = _retry_after(reply.headers), _LONGEST_OUTAGE
        elif reply.status == 429:
            wait = _retry_after(reply.headers) or _until_reset(reply.headers)
        elif remaining.isdecimal() and int(remaining) <= _SPARE_REQUESTS:
            # The server's clock is in whole seconds.
            wait = _until_reset(reply.headers) + 1
        # The limit of an hour keeps a wrong header from stopping the campaign for good.
        _quiet_until[self._url.netloc] = time.monotonic() + min(wait, 3600), longest

    def _once(
        self, method: str, url: httpx.URL, body: Any, headers: Mapping[str, str], max_bytes: int
    ) -> Reply:
        """The reply to one attempt, whatever its status, read within limits of size and time."""
        if token := self._token:
            if self._token_header:
                headers = {**headers, self._token_header: token}
            else:
                headers = {**headers, "Authorization": f"Bearer {token}"}
        content, deadline = bytearray(), time.monotonic() + self._timeout
        with open_response(method, url, body, headers, self._timeout) as reply:
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > max_bytes:
                    limit = f"{max_bytes / 2**20:g} MiB"
                    raise Oversized(f"{url.host} sent a reply of more than {limit}", None)
                if time.monotonic() > deadline + self._timeout * len(content) / MAX_BYTES:
                    raise httpx.ReadError("the reply does not end")
            return Reply(reply.status_code, bytes(content), reply.headers, url)

    @property
    def _token(self) -> str:
        """The token from the environment, or "" if none is used. Refuses an unusable one."""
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


def _retry_after(headers: httpx.Headers) -> float:
    """The seconds that the `Retry-After` header asks for, or 0 without it."""
    return _seconds_until(headers.get("retry-after", ""), headers)


def _until_reset(headers: httpx.Headers) -> float:
    """The seconds until a rate limit is reset; 0 if the reply does not say.

    The header has no standard unit. A duration of 1000 or more is taken for milliseconds, since
    asking too early costs only a 429.
    """
    written = headers.get("x-ratelimit-reset", "")
    if _NUMBER.fullmatch(written) and (1e3 <= float(written) < 1e9 or float(written) > 1e12):
        written = f"{float(written) / 1000:f}"
    return _seconds_until(written, headers)


def _seconds_until(written: str, headers: httpx.Headers) -> float:
    """The seconds to wait, from a duration, an HTTP date or a Unix time; 0 for anything else.

    A date or time is compared with the server's own clock, if its `Date` header gives that.
    """
    now = time.time()
    with suppress(ValueError, OverflowError):
        now = parsedate_to_datetime(headers.get("date", "")).timestamp()
    if _NUMBER.fullmatch(written):
        return max(float(written) - now, 0) if float(written) > 1e9 else float(written)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(written).timestamp() - now, 0)
    return 0
