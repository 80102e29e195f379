"""JSON over HTTP, with bounded retries and without leaking a token."""

import json
import os
import time
from typing import Any

import httpx

from alloyloop.domain.errors import Refusal

ATTEMPTS = 3
PAUSE_SECONDS = 0.5
LONGEST_PAUSE = 5.0
MAX_BYTES = 5 * 2**20


class HttpFault(Refusal):
    """A call that failed; `status` is None if there was no answer."""

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def passing(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


class Oversized(HttpFault):
    """A reply of more than `MAX_BYTES`. Asking again at once would bring the same."""


class Endpoint:
    """Messages name the host only, since a webhook's path is a secret."""

    def __init__(self, url: str, timeout: float, token_env: str | None = None) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise Refusal("the address must start with http:// or https:// and name a host.")
        self._timeout, self._token_env = timeout, token_env

    def call(self, method: str, path: str = "", body: Any = None, attempts: int = ATTEMPTS) -> Any:
        """The reply as JSON; None if it is something else."""
        status: int | None
        for attempt in range(1, attempts + 1):
            try:
                status, content, wait = self._once(method, path, body)
            except httpx.HTTPError as error:
                status, cause, wait = None, type(error).__name__, ""
            else:
                if status < 300:
                    return self._parsed(content)
                cause = f"it answered {status}"
                request = f"{method} {path}".strip()
                fault = HttpFault(f"{self._url.host} refused {request}: {cause}.", status)
                if not fault.passing:
                    raise fault
            if attempt < attempts:
                time.sleep(
                    min(float(wait) if wait.isdecimal() else PAUSE_SECONDS * attempt, LONGEST_PAUSE)
                )
        raise HttpFault(
            f"{self._url.host} cannot be reached ({cause}). The next tick tries again.", status
        )

    def _once(self, method: str, path: str, body: Any) -> tuple[int, bytes, str]:
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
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
        content, deadline = b"", time.monotonic() + self._timeout
        with httpx.stream(method, url, json=body, headers=headers, **options) as reply:  # type: ignore[arg-type]
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    limit = f"{MAX_BYTES / 2**20:g} MiB"
                    raise Oversized(f"{url.host} sent a reply of more than {limit}.", None)
                if time.monotonic() > deadline:
                    raise httpx.ReadError("the reply does not end")
            return reply.status_code, content, reply.headers.get("retry-after", "")

    def _parsed(self, content: bytes) -> Any:
        try:
            text = json.dumps(json.loads(content))
            # A server may echo the request's headers in an error.
            return json.loads(
                text.replace(json.dumps(self._token)[1:-1], "***") if self._token else text
            )
        except (ValueError, RecursionError):
            return None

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
