"""Prefect's server, on loopback, for as long as the process that started it lives."""

import os
import sys
import threading
import time


def _end_with_parent() -> None:
    # The pipe closes however the parent ends, `kill -9` included.
    os.read(sys.stdin.fileno(), 1)
    time.sleep(1)  # for the last task runs, which the server writes in batches
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.setdefault("PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL", "0.3")
    os.environ.setdefault("PREFECT_SERVER_REGISTER_BLOCKS_ON_START", "false")
    port = int(sys.argv[1])
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", f"http://127.0.0.1:{port}")

    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.run(create_app(final=True), host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    main()
