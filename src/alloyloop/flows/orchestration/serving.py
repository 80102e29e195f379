"""Serving campaigns on a schedule."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from zoneinfo import available_timezones

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.flows.orchestration.server import prefect_api
from alloyloop.flows.orchestration.unattended import needs_attention
from alloyloop.flows.reporting.status import status
from alloyloop.flows.workspace import Workspace

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def interval(text: str) -> timedelta:
    """The duration of text like `30s`, `10m`, `2h` or `1d`. Refuses one of less than a second."""
    match = re.fullmatch(
        r"(\d{1,6}(?:\.\d+)?) ?([smhd])(?:ec|in|our|ay|econd|inute)?s?", text.strip().lower()
    )
    if not match or text.strip().lower().endswith("ms") or float(match[1]) * _SECONDS[match[2]] < 1:
        raise Refusal(f'"{text}" is not an interval like 30s, 10m, 2h or 1d.')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _zone(written: str) -> str:
    """The exact name of a time zone that is written in any letter case. Refuses an unknown one."""
    known = {name.lower(): name for name in available_timezones()}
    if not (zone := known.get(written.strip().lower().replace(" ", "_"))):
        hint = nearest(written, known.values())
        raise Refusal(f'"{written}" is not a time zone like Europe/Berlin.{hint}')
    return zone


def serve(
    folders: Sequence[str | Path],
    every: str | None,
    cron: str | None,
    timezone: str | None,
    say: Callable[[str], None],
) -> bool:
    """Ticks the campaigns on a schedule, and returns whether every one of them could be served.

    It returns when all are finished, or on SIGTERM. `alloyloop.serve` describes the arguments.
    """
    period, workspaces = None if cron else interval(every or "10m"), {}
    unserved, zone = 0, _zone(timezone) if timezone else None
    for folder in folders:
        try:
            workspace = Workspace(folder)
            workspace.adopt_spec()
            for line in needs_attention(summary := status(workspace)):
                say(f"{folder}: {line}")
            workspaces[workspace.folder.resolve()] = workspace, summary["name"]
        except (Refusal, OSError) as fault:
            say(f"{folder} is not served: {fault}")
            unserved += 1
    if not workspaces:
        return False
    api = prefect_api(say)
    from alloyloop.flows.orchestration import schedules, tick_threads

    if cron:
        schedules.check_cron(cron)
    say(api.directions())
    when = f' at "{cron}", {zone or "UTC"} time' if cron else ""
    names = ", ".join(workspace.shown for workspace, _ in workspaces.values())
    say(f"Serving {names}{when}. Ctrl-C stops.")
    # From here on only a tick reads a campaign, so a fault in one stops no other.
    served = [
        (workspace, schedules.deployment(workspace, period, cron, zone, name))
        for workspace, name in workspaces.values()
    ]
    finished = tick_threads.run_deployments(served, api)
    say("Every campaign is finished." if finished else "Stopped.")
    return not unserved
