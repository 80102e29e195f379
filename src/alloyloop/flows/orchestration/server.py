"""Finding or starting a Prefect server. Imports no Prefect: its settings are read at import."""

import atexit
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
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
    "PREFECT_LOGGING_LEVEL": "ERROR",
}
"""A user's own setting wins over each of these."""


@dataclass(frozen=True)
class Api:
    url: str
    login: str | None = None
    """`user:password`, if the server is our own."""
    process: "subprocess.Popen[bytes] | None" = None
    lock: FileLock | None = None


def prefect_api(say: Callable[[str], None] = lambda message: None) -> Api:
    """PREFECT_API_URL's server, or else one of our own that ends when this process does."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not os.environ.get("PREFECT_API_URL"):
        say("Starting a Prefect server on this machine (the first start takes longest)")
    return _api()


@cache
def _api() -> Api:
    if url := os.environ.get("PREFECT_API_URL"):
        if not _answers(url):
            raise Refusal(
                f"No Prefect server answers at PREFECT_API_URL ({httpx.URL(url).host}). "
                "Start it, or unset the variable to let alloyloop start its own."
            )
        return Api(url)
    if "prefect" in sys.modules:
        raise Refusal("Prefect is already imported, so set PREFECT_API_URL before starting Python.")
    home, lock = _free_home()
    login = f"alloyloop:{secrets.token_urlsafe(18)}"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/api"
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_API_URL=url,
        PREFECT_API_AUTH_STRING=login,
        PREFECT_SERVER_API_AUTH_STRING=login,
        no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    )
    with (home / "server.log").open("wb") as log:
        command = [sys.executable, "-m", f"{__package__}.server_process", str(port)]
        # In a session of its own, Ctrl-C leaves it up long enough to record the run's end.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        )
    atexit.register(_stop, process)
    deadline = time.monotonic() + STARTUP_SECONDS
    while not _answers(url):
        if process.poll() is not None or time.monotonic() > deadline:
            raise Refusal(f"Prefect's server did not start. See {home / 'server.log'}.")
        time.sleep(0.2)
    return Api(url, login, process, lock)


def _free_home() -> tuple[Path, FileLock]:
    """Servers that run at the same time must not share a database."""
    base = Path(os.environ.get("PREFECT_HOME") or user_state_path("alloyloop") / "prefect")
    base.mkdir(parents=True, exist_ok=True, mode=0o700)
    for number in count():
        home = base / f"parallel-{number}" if number else base
        lock = FileLock(home / "alloyloop.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return home, lock


def _answers(url: str) -> bool:
    try:
        local = httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")
        httpx.get(f"{url.rstrip('/')}/health", timeout=20, trust_env=not local)
    except (httpx.TransportError, httpx.InvalidURL):
        return False
    return True


def _stop(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.communicate(timeout=10)
    except (subprocess.TimeoutExpired, KeyboardInterrupt):
        process.kill()
