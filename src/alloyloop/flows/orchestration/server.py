"""Finding or starting a Prefect server. It imports Prefect only after choosing the settings."""

import atexit
import json
import os
import re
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
"""How long alloyloop waits for its own server to start."""
DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_LOGGERS_PREFECT_FLOW_RUNS_LEVEL": "INFO",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
}
"""Environment variables that turn off Prefect's telemetry and most of its logging.

A user's own setting overrides each of them.
"""
_ASK_PREFECT = """
import gc, json
gc.disable()
import prefect.context
context = prefect.context.get_settings_context()
named = context.settings.to_environment_variables(exclude_unset=True)
print(json.dumps([context.settings.api.url, context.profile.name, list(named)]))
gc.freeze()
"""
"""A script that prints Prefect's API address, its profile, and the settings that the user set.

It turns garbage collection off, which would double its time.
"""
LOGIN_FILE = "login"
"""The name of the file, in the server's folder, that holds its user name and password."""


class Api:
    """A Prefect server or Cloud workspace. `origin` says which of the user's settings names it."""

    def __init__(self, url: str, origin: str = "") -> None:
        self.url, self.origin = url, origin

    @property
    def shown(self) -> str:
        """The address without any login or query, for messages."""
        return re.sub(r"(?<=//).*@|[?#].*", "", self.url)

    def directions(self) -> str:
        """A sentence that tells the user where the runs are recorded."""
        kind = "Prefect Cloud" if "prefect.cloud/" in self.url else "the Prefect server"
        return f"Runs are recorded on {kind} at {self.shown}, named by {self.origin}."

    def answers(self) -> bool:
        """Whether anything answers at the address, with any status."""
        try:
            local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
            httpx.get(f"{self.url.rstrip('/')}/health", timeout=20, trust_env=not local)
        except (httpx.TransportError, httpx.InvalidURL):
            return False
        return True


class OwnServer(Api):
    """A Prefect server that alloyloop starts on loopback, with a password, until this process ends.

    If it dies, it is restarted at the same address, where Prefect's clients retry for a minute.
    """

    def __init__(self) -> None:
        self._home, self._lock = _free_home()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        super().__init__(f"http://127.0.0.1:{self._port}/api")
        login = f"alloyloop:{secrets.token_urlsafe(18)}"
        # In a file, not on the screen: a service's output goes to logs that others can read.
        (self._home / LOGIN_FILE).touch(mode=0o600)
        (self._home / LOGIN_FILE).write_text(f"{login}\n", "utf-8")
        os.environ.update(
            PREFECT_HOME=os.environ.get("PREFECT_HOME") or str(self._home),
            PREFECT_API_URL=self.url,
            PREFECT_API_AUTH_STRING=login,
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
        """Two sentences that tell the user where the UI and its password are."""
        return (
            "Runs are recorded on alloyloop's own server. "
            f"Prefect's UI: http://127.0.0.1:{self._port} (password in {self._home / LOGIN_FILE})"
        )

    def _spawn(self) -> subprocess.Popen[bytes]:
        """Starts the server's process, with its output going to the log file."""
        with self._log.open("ab") as log:
            module = f"{__package__}.server_process"
            command = [sys.executable, "-m", module, str(self._home), str(self._port)]
            # In a session of its own, Ctrl-C leaves it up long enough to record the run's end.
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def _keep_alive(self) -> None:
        """Restarts the server whenever it has died, until `_stop` is called."""
        while not self._ended.wait(1):
            if self._process.poll() is not None:
                print("Prefect's server died, and is being started again.", file=sys.stderr)
                self._process = self._spawn()

    def _stop(self) -> None:
        """Ends the server by closing its input, and kills it if that takes over ten seconds."""
        self._ended.set()
        try:
            self._process.communicate(timeout=10)
        except (subprocess.TimeoutExpired, KeyboardInterrupt, ValueError):
            self._process.kill()


def prefect_api(say: Callable[[str], None] = lambda message: None) -> Api:
    """The Prefect server to use: the one in the user's settings, or else one that is started now.

    `say` is told if a server is started. Refuses if the named server cannot be used.
    """
    if not (named := _named_server()):
        say("Starting a Prefect server on this machine (the first start takes longest)")
    return named or _own_server()


@cache
def _named_server() -> Api | None:
    """The server that the user's Prefect settings name, or None. Refuses one that cannot be used.

    It also puts `DEFAULTS` in the environment. Prefect is asked in another process, since importing
    it here would freeze its settings.
    """
    os.environ.setdefault("DO_NOT_TRACK", DEFAULTS["DO_NOT_TRACK"])
    process = subprocess.run([sys.executable, "-P", "-c", _ASK_PREFECT], capture_output=True)
    if process.returncode:
        raise Refusal("Prefect cannot read its own settings. `prefect config view` shows why.")
    url, profile, user_settings = json.loads(process.stdout.splitlines()[-1])
    for name in DEFAULTS.keys() - {*user_settings}:
        os.environ.setdefault(name, DEFAULTS[name])
    if not url:
        return None
    settings = f'your Prefect settings (profile "{profile}")'
    api = Api(url, "PREFECT_API_URL" if os.environ.get("PREFECT_API_URL") else settings)
    if not api.answers():
        raise Refusal(
            f"No Prefect server answers at {api.shown}, named by {api.origin}. Start it, or let "
            "alloyloop start its own: name no server, or point PREFECT_HOME at a new folder."
        )
    # With Prefect's five retries, a run takes many minutes to give up on a server that is gone.
    if "PREFECT_CLIENT_MAX_RETRIES" not in user_settings:
        os.environ["PREFECT_CLIENT_MAX_RETRIES"] = "2"
    _check_credentials(api)
    return api


@cache
def _own_server() -> Api:
    """alloyloop's own server, started on the first call. Refuses if Prefect is already imported."""
    if "prefect" in sys.modules:
        raise Refusal(
            "Prefect is already imported, so name a server in its profile, or in PREFECT_API_URL "
            "before starting Python."
        )
    return OwnServer()


def _check_credentials(api: Api) -> None:
    """Refuses unless the server accepts a request with the user's credentials."""
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, ValueError) as error:
        raise Refusal(
            f"The server at {api.shown}, named by {api.origin}, cannot be used "
            f"({cause_of(error)}). Check that the address has its /api, and "
            "PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        ) from None


def cause_of(error: BaseException) -> str:
    """The HTTP status or the type of an error, without its text, which may quote a login."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answered {error.response.status_code}"
    return type(error).__name__


def _free_home() -> tuple[Path, FileLock]:
    """A folder that only alloyloop writes to and that no running server uses, with its lock.

    It is never PREFECT_HOME itself: the `prefect.db` there is the user's, or may become so.
    """
    if users_home := os.environ.get("PREFECT_HOME"):
        base = Path(users_home).expanduser().absolute() / "alloyloop-server"
    else:
        base = user_state_path("alloyloop").absolute() / "prefect"
    base.mkdir(parents=True, exist_ok=True, mode=0o700)
    for number in count():
        home = base / f"parallel-{number}" if number else base
        lock = FileLock(home / "alloyloop.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return home, lock
