"""What runs until it is stopped: campaigns on a schedule, and the example instrument."""

from collections.abc import Callable
from importlib.util import find_spec

from alloyloop.arguments import Paths, paths
from alloyloop.domain.errors import Refusal


def serve(
    folders: Paths,
    every: str | None = None,
    cron: str | None = None,
    say: Callable[[str], None] = lambda message: None,
    *,
    timezone: str | None = None,
) -> bool:
    """Ticks campaigns as Prefect deployments, until all are finished or SIGTERM comes.

    `every` is like 30s, 10m (the default) or 2h; `cron` is in `timezone`, or else UTC. Call it
    from a script's main thread. Returns False if some campaign could not be served; `say` is told
    why.
    """
    from alloyloop.flows.orchestration import serving

    if every and cron:
        raise Refusal("Give every or cron, not both.")
    if timezone and not cron:
        raise Refusal("A time zone goes with a cron expression.")
    return serving.serve(paths(folders, "folders"), every, cron, timezone, say)


def serve_example_node(port: int = 2000, seconds: float = 0) -> None:
    """Runs a MADSci node on 127.0.0.1 that answers from the simulated lab after `seconds`.

    It takes over the process, with its working directory and command line.
    """
    if not find_spec("madsci"):
        raise Refusal('The example node needs the madsci extra: pip install ".[madsci]".')
    from alloyloop.adapters.labs.example_node import serve_node

    serve_node(port, seconds)
