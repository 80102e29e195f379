"""Running a deployment's ticks in this process, on a thread for each campaign.

Prefect's own runner starts a process for each run, which costs many times as much as an idle tick.
"""

import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import httpx
from filelock import Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import OrchestrationResult, SetStateStatus
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.states import Crashed, Pending

from alloyloop.domain.errors import Refusal
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.flows.loop.tick import TickReport
from alloyloop.flows.orchestration.campaign_flows import watcher
from alloyloop.flows.orchestration.schedules import log, tick_campaign
from alloyloop.flows.orchestration.server import Api, cause_of
from alloyloop.flows.orchestration.unattended import (
    POLL_SECONDS,
    PROBE_SECONDS,
    InstrumentQueue,
    is_finished,
    modification_times,
)
from alloyloop.flows.workspace import Workspace

_LAST_TICK_SECONDS = 30
"""How long a running tick gets to end at shutdown. One that is cut short loses nothing."""


class CampaignThread(threading.Thread):
    """A thread that runs the scheduled ticks of one campaign, until `stop` is set."""

    def __init__(
        self, workspace: Workspace, deployment: RunnerDeployment, stop: threading.Event
    ) -> None:
        super().__init__(daemon=True)
        self.deployment_id: UUID | None = None
        self.finished = False
        self._workspace, self._deployment, self._stopping = workspace, deployment, stop
        self._queue = InstrumentQueue()
        self._modification_times: list[int] | None = None
        self._has_ticked = False
        self._last_tick_finished = False
        """Whether the last tick found the campaign finished."""

    def run(self) -> None:
        """Registers the deployment and runs its ticks. After a fault, it starts again."""
        watcher.set(self._note)
        fault_is_logged = False
        while not self._stopping.is_set():
            try:
                with get_client(sync_client=True) as client:
                    self._register(client)
                    while not self._stopping.wait(self._run_due_tick(client)):
                        fault_is_logged = False
            except Exception as error:  # No error may end the campaign's schedule.
                if not fault_is_logged:
                    cause = f"its schedule met a fault ({cause_of(error)}); trying again"
                    if isinstance(error, httpx.HTTPError):
                        cause = f"Prefect's server is away ({cause_of(error)}); waiting for it"
                    log(self._workspace.shown, cause)
                fault_is_logged = True
                self._stopping.wait(POLL_SECONDS)

    def _note(self, report: TickReport) -> None:
        """Stores whether a tick finished the campaign, and resets the delay if it made progress."""
        self._has_ticked, self._last_tick_finished = True, report.finished
        self._modification_times = None
        if report.done:
            self._queue.reset_delay()

    def _register(self, client: SyncPrefectClient) -> None:
        """Creates the deployment if the server lacks it, and marks abandoned runs as crashed."""
        try:
            client.read_deployment(self.deployment_id or UUID(int=0))
        except ObjectNotFound:
            self.deployment_id, self.finished = self._deployment.apply(), False  # type: ignore[assignment]
        open_runs = {"state": {"type": {"any_": ["RUNNING", "PENDING"]}}}
        # While the campaign's lock is free, no run of it is really under way.
        with suppress(Timeout, OSError, Refusal), self._workspace.lock.acquire(blocking=False):
            for run in client.read_flow_runs(
                deployment_filter=DeploymentFilter.model_validate(
                    {"id": {"any_": [self.deployment_id]}}
                ),
                flow_run_filter=FlowRunFilter.model_validate(open_runs),
            ):
                client.set_flow_run_state(run.id, Crashed(message="It was cut short."), force=True)

    def _run_due_tick(self, client: SyncPrefectClient) -> float:
        """Runs a tick if one is due, and returns the seconds to wait before the next check."""
        deployment_id = self.deployment_id
        assert deployment_id
        if (times := modification_times(self._workspace)) != self._modification_times:
            self._pause_or_resume(client, deployment_id)
            self._modification_times = times
        if self.finished:
            return PROBE_SECONDS
        pause = PROBE_SECONDS if self._queue else POLL_SECONDS
        moment = datetime.now(UTC)
        runs = client.get_scheduled_flow_runs_for_deployments(
            [deployment_id], moment + timedelta(seconds=pause)
        )
        waits = [
            ((run.next_scheduled_start_time or moment) - moment).total_seconds() for run in runs
        ]
        due = [
            run.id
            for wait, run in sorted(zip(waits, runs, strict=True), key=lambda pair: pair[0])
            if wait <= 0
        ]
        if due:
            # One tick does the work of all that were missed.
            for missed in due[:-1]:
                with suppress(ObjectNotFound):
                    client.delete_flow_run(missed)
            self._tick(client, client.read_flow_run(due[-1]))
        elif not self._has_ticked or (
            self._queue.should_tick() and not client.read_deployment(deployment_id).paused
        ):
            self._has_ticked = True
            self._tick(client, client.create_flow_run_from_deployment(deployment_id))
        else:
            return min([pause, *waits])
        return 0

    def _pause_or_resume(self, client: SyncPrefectClient, deployment_id: UUID) -> None:
        """Pauses a finished campaign's deployment, and resumes it once there is more to do."""
        self._queue.refresh(self._workspace)
        if not self._last_tick_finished:
            return
        if (finished := is_finished(self._workspace)) and not self.finished:
            client.pause_deployment(deployment_id)
            self.finished = True
        elif finished is False:
            client.resume_deployment(deployment_id)
            self.finished = self._last_tick_finished = self._has_ticked = False

    def _tick(self, client: SyncPrefectClient, run: FlowRun) -> None:
        """Claims a flow run and runs it in this thread, unless the server refuses the claim."""
        claim: OrchestrationResult[None] = client.set_flow_run_state(run.id, Pending())
        if claim.status == SetStateStatus.ACCEPT:
            run.state = claim.state
            run_flow(tick_campaign, flow_run=run, return_type="state")


# The limit on BLAS threads is the process's, so one campaign must not lift it under another.
@reproducibly()
def run_deployments(served: Sequence[tuple[Workspace, RunnerDeployment]], api: Api) -> bool:
    """Runs the deployments' ticks, and returns True once all are finished, or False on SIGTERM.

    It pauses the deployments on the way out.
    """
    stop, signals = threading.Event(), []
    threads = [CampaignThread(workspace, deployment, stop) for workspace, deployment in served]
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    try:
        for thread in threads:
            thread.start()
        while not (signals or all(thread.finished for thread in threads)):
            time.sleep(0.5)
        return not signals
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        stop.set()
        deadline = time.monotonic() + _LAST_TICK_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if api.answers():
            _pause([thread.deployment_id for thread in threads if thread.deployment_id])


def _pause(ids: Sequence[UUID]) -> None:
    """Pauses these deployments, and skips any that the server cannot pause."""
    with get_client(sync_client=True) as client:
        for deployment_id in ids:
            with suppress(httpx.HTTPError, ObjectNotFound):
                client.pause_deployment(deployment_id)
