"""Prefect's server, on loopback, for as long as the process that started it lives."""

import json
import os
import sys
import threading
import time

_ROUTINE_EVENTS = [
    *(f"prefect.task-run.{state}" for state in ("Pending", "Running", "Completed")),
    *(f"prefect.flow-run.{state}" for state in ("Scheduled", "Pending", "Running", "Completed")),
    "prefect.flow-run.heartbeat",
]
"""Automations see these as they come. Stored, they would be most of the database."""
_SETTINGS = {
    "REGISTER_BLOCKS_ON_START": "false",
    # Prefect casts this to an integer, and spins on a whole core at 0.
    "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "SERVICES_DB_VACUUM_EVENT_RETENTION_OVERRIDES": json.dumps(dict.fromkeys(_ROUTINE_EVENTS, 300)),
    "SERVICES_DB_VACUUM_LOOP_SECONDS": "120",
    # Nothing that alloyloop does waits for these.
    **{
        f"SERVICES_{name}_LOOP_SECONDS": "60"
        for name in ("LATE_RUNS", "PAUSE_EXPIRATIONS", "REPOSSESSOR", "CLEANUP_RECONCILER")
    },
}


def _end_with_parent() -> None:
    # The pipe closes however the parent ends, `kill -9` included.
    os.read(sys.stdin.fileno(), 1)
    time.sleep(1)  # for the last task runs, which the server writes in batches
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for name, value in _SETTINGS.items():
        os.environ.setdefault(f"PREFECT_SERVER_{name}", value)
    port = int(sys.argv[1])
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", f"http://127.0.0.1:{port}")

    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.run(create_app(final=True), host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    main()
