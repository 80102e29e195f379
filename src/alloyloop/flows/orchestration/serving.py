"""Serving campaigns on a schedule."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

from alloyloop.domain.errors import Refusal
from alloyloop.flows.orchestration.server import prefect_api
from alloyloop.flows.orchestration.unattended import standing
from alloyloop.flows.workspace import Workspace

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def interval(text: str) -> timedelta:
    match = re.fullmatch(
        r"(\d{1,6}(?:\.\d+)?) ?([smhd])(?:ec|in|our|ay|econd|inute)?s?", text.strip().lower()
    )
    if not match or text.strip().lower().endswith("ms") or float(match[1]) * _SECONDS[match[2]] < 1:
        raise Refusal(f'"{text}" is not an interval like 30s, 10m, 2h or 1d.')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def serve(
    folders: Sequence[str | Path], every: str | None, cron: str | None, say: Callable[[str], None]
) -> bool:
    """Returns when all are finished, or on SIGTERM; False if some could not be served."""
    period, workspaces = None if cron else interval(every or "10m"), {}
    faults = 0
    for folder in folders:
        try:
            workspace = Workspace(folder)
            workspace.adopt_spec()
            for line in standing(workspace):
                say(f"{folder}: {line}")
            workspaces[workspace.folder.resolve()] = workspace
        except (Refusal, OSError) as fault:
            say(f"{folder} is not served: {fault}")
            faults += 1
    if not workspaces:
        return False
    api = prefect_api(say)
    from alloyloop.flows.orchestration import schedules

    if cron:
        schedules.check_cron(cron)
    say(api.directions())
    say(f"Serving {', '.join(one.shown for one in workspaces.values())}. Ctrl-C stops.")
    finished = schedules.serve_campaigns(list(workspaces.values()), period, cron, api)
    say("Every campaign is finished." if finished else "Stopped.")
    return not faults
