"""Prefect's server, on loopback, for as long as the process that started it lives."""

import gc
import json
import os
import sys
import threading
import time
from pathlib import Path

from alloyloop.flows.orchestration.server import DEFAULTS, LOGIN_FILE

_ROUTINE_EVENTS = [
    *(f"prefect.task-run.{state}" for state in ("Pending", "Running", "Completed")),
    *(f"prefect.flow-run.{state}" for state in ("Scheduled", "Pending", "Running", "Completed")),
    "prefect.flow-run.heartbeat",
]
"""The events that are deleted after five minutes, since they would be most of the database.

Automations still see them as they come. Other events are kept for Prefect's usual week.
"""
_SETTINGS = {
    "REGISTER_BLOCKS_ON_START": "false",
    # Prefect casts this to an integer, and spins on a whole core at 0.
    "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    # Not "flow_runs", which deletes by age alone, and a user may have recorded other flows here.
    "SERVICES_DB_VACUUM_ENABLED": "events,orphans",
    "SERVICES_DB_VACUUM_EVENT_RETENTION_OVERRIDES": json.dumps(dict.fromkeys(_ROUTINE_EVENTS, 300)),
    "SERVICES_DB_VACUUM_LOOP_SECONDS": "120",
    # Nothing that alloyloop does waits for these.
    **{
        f"SERVICES_{name}_LOOP_SECONDS": "60"
        for name in ("LATE_RUNS", "PAUSE_EXPIRATIONS", "REPOSSESSOR", "CLEANUP_RECONCILER")
    },
}
"""The server's settings, by their names after `PREFECT_SERVER_`."""
_INHERITED = {
    *DEFAULTS,
    "PREFECT_SERVER_LOGGING_LEVEL",
    "PREFECT_SERVER_UI_STATIC_DIRECTORY",
    "PREFECT_UI_STATIC_DIRECTORY",
}
"""The only variables of Prefect's that the server takes from the user. None names a data store."""


def _isolate(home: Path, port: int) -> None:
    """Replaces the user's Prefect settings with ours, so that the database is home/prefect.db.

    Prefect reads its settings from the environment, in any letter case; from .env, prefect.toml
    and pyproject.toml in the working directory; and from the profiles in its home. Many of them
    can name a database or a message broker, so all these sources are shut out.
    """
    for name in list(os.environ):
        if name.upper().startswith("PREFECT_") and name not in _INHERITED:
            del os.environ[name]
    os.chdir(home)
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    origin, login = f"http://127.0.0.1:{port}", (home / LOGIN_FILE).read_text("utf-8").strip()
    os.environ.update(
        {f"PREFECT_SERVER_{name}": value for name, value in _SETTINGS.items()},
        PREFECT_HOME=str(home),
        PREFECT_API_URL=f"{origin}/api",
        PREFECT_API_AUTH_STRING=login,
        PREFECT_SERVER_API_AUTH_STRING=login,
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=origin,
    )


def _end_with_parent() -> None:
    """Waits until the parent process ends, and then ends this one."""
    # The pipe closes however the parent ends, `kill -9` included.
    os.read(sys.stdin.fileno(), 1)
    time.sleep(1)  # for the last task runs, which the server writes in batches
    os._exit(0)


def main() -> None:
    """Runs the server. The command line gives its home folder and its port."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    home, port = Path(sys.argv[1]), int(sys.argv[2])
    _isolate(home, port)
    # Starting makes many objects that stay, and every full collection would visit them again.
    gc.disable()

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(final=True)
    gc.freeze()
    gc.enable()
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    main()
