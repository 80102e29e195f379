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
    """Ticks campaigns on a schedule, as Prefect deployments, until all of them are finished.

    Each campaign ticks at once, and then on the schedule. SIGTERM ends the call sooner, and pauses
    the deployments. Call it from a script's main thread. It uses the server that Prefect's settings
    name, or else starts its own.

    Args:
        folders: The folder of a campaign, or a list of them.
        every: The interval between ticks, like "30s", "10m", "2h" or "1d". By default it is ten
            minutes.
        cron: A cron expression, like "0 7 * * 1-5", in place of `every`.
        say: Is called with each message about starting and stopping. What the ticks do is written
            to standard error.
        timezone: The time zone of `cron`, like "Europe/Berlin". By default it is UTC.

    Returns:
        True if every campaign could be served, even if SIGTERM came before they finished. False if
        one could not be opened, and `say` has been told why.

    Raises:
        Refusal: If the schedule is invalid, if both `every` and `cron` are given, if `timezone` is
            given without `cron`, or if Prefect's server cannot be used.
    """
    from alloyloop.flows.orchestration import serving

    if every and cron:
        raise Refusal("Give every or cron, not both.")
    if timezone and not cron:
        raise Refusal("A time zone goes with a cron expression.")
    return serving.serve(paths(folders, "folders"), every, cron, timezone, say)


def serve_example_node(port: int = 2000, seconds: float = 0) -> None:
    """Runs a MADSci node on 127.0.0.1 whose results are simulated, until it is stopped.

    It takes over the process, and changes its working directory and its command line.

    Args:
        port: The port to listen on.
        seconds: How long the node takes to make each sample.

    Raises:
        Refusal: If the `madsci` extra is not installed.
    """
    if not find_spec("madsci"):
        raise Refusal('The example node needs the madsci extra: pip install ".[madsci]".')
    from alloyloop.adapters.labs.example_node import serve_node

    serve_node(port, seconds)
