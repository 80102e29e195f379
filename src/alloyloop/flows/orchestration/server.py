"""Finding or starting a Prefect server. Imports no Prefect: its settings are read at import."""

import atexit
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import httpx
from filelock import FileLock, Timeout
from platformdirs import user_state_path

from alloyloop.domain.errors import Refusal

STARTUP_SECONDS = 300
DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
}
"""A user's own setting wins over each of these."""


class Api:
    """The server that PREFECT_API_URL names."""

    def __init__(self, url: str) -> None:
        self.url = url

    def directions(self) -> str:
        return "Runs are recorded on the Prefect server that PREFECT_API_URL names."

    def answers(self) -> bool:
        try:
            local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
            httpx.get(f"{self.url.rstrip('/')}/health", timeout=20, trust_env=not local)
        except (httpx.TransportError, httpx.InvalidURL):
            return False
        return True


class OwnServer(Api):
    """On loopback, behind a password, for as long as this process lives.

    If it dies it comes back at the same address, where Prefect's clients retry for a minute.
    """

    def __init__(self) -> None:
        self._home, self._lock = _free_home()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        super().__init__(f"http://127.0.0.1:{self._port}/api")
        login = f"alloyloop:{secrets.token_urlsafe(18)}"
        # In a file, not on the screen: a service's output goes to logs that others can read.
        (self._home / "login").touch(mode=0o600)
        (self._home / "login").write_text(f"{login}\n")
        os.environ.update(
            PREFECT_HOME=str(self._home),
            PREFECT_API_URL=self.url,
            PREFECT_API_AUTH_STRING=login,
            PREFECT_SERVER_API_AUTH_STRING=login,
            no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
        )
        self._log, self._ended = self._home / "server.log", threading.Event()
        self._log.write_bytes(b"")
        self._process = self._spawn()
        atexit.register(self._stop)
        deadline = time.monotonic() + STARTUP_SECONDS
        while not self.answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise Refusal(f"Prefect's server did not start. See {self._log}.")
            time.sleep(0.2)
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def directions(self) -> str:
        return f"Prefect's UI: http://127.0.0.1:{self._port} (password in {self._home / 'login'})"

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            command = [sys.executable, "-m", f"{__package__}.server_process", str(self._port)]
            # In a session of its own, Ctrl-C leaves it up long enough to record the run's end.
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )

    def _keep_alive(self) -> None:
        while not self._ended.wait(1):
            if self._process.poll() is not None:
                print("Prefect's server died, and is being started again.", file=sys.stderr)
                self._process = self._spawn()

    def _stop(self) -> None:
        self._ended.set()
        try:
            self._process.communicate(timeout=10)
        except (subprocess.TimeoutExpired, KeyboardInterrupt, ValueError):
            self._process.kill()


def prefect_api(say: Callable[[str], None] = lambda message: None) -> Api:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not os.environ.get("PREFECT_API_URL"):
        say("Starting a Prefect server on this machine (the first start takes longest)")
    return _api()


@cache
def _api() -> Api:
    if url := os.environ.get("PREFECT_API_URL"):
        if not Api(url).answers():
            raise Refusal(
                "No Prefect server answers at PREFECT_API_URL. "
                "Start it, or unset the variable to let alloyloop start its own."
            )
        # With Prefect's five retries, a run takes many minutes to give up on a server that is gone.
        os.environ.setdefault("PREFECT_CLIENT_MAX_RETRIES", "2")
        _check_admission()
        return Api(url)
    if "prefect" in sys.modules:
        raise Refusal("Prefect is already imported, so set PREFECT_API_URL before starting Python.")
    return OwnServer()


def _check_admission() -> None:
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, ValueError) as error:
        raise Refusal(
            f"The server at PREFECT_API_URL cannot be used ({cause_of(error)}). Check that the "
            "address ends in /api, and PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        ) from None


def cause_of(error: BaseException) -> str:
    """Not the error's own text, which quotes the address and any login in it."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answered {error.response.status_code}"
    return type(error).__name__


def _free_home() -> tuple[Path, FileLock]:
    """Servers that run at the same time must not share a database."""
    base = Path(
        os.environ.get("PREFECT_HOME") or user_state_path("alloyloop") / "prefect"
    ).absolute()
    base.mkdir(parents=True, exist_ok=True, mode=0o700)
    for number in count():
        home = base / f"parallel-{number}" if number else base
        lock = FileLock(home / "alloyloop.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return home, lock
