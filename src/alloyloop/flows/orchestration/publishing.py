"""What Prefect is told of a tick: names and counts, and never a measured value or a secret."""

import os
import re
from collections import Counter
from contextlib import suppress
from uuid import NAMESPACE_URL, uuid5

from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter
from prefect.events import emit_event

from alloyloop.adapters.files import write_atomically
from alloyloop.flows.loop.hold_news import HoldNews
from alloyloop.flows.loop.news import News, news_since
from alloyloop.flows.reporting.status import status
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import digest

_TOLD = ".prefect-told"
"""The file with the number of the last event that was published to Prefect.

It is needed because commands also record events, between ticks.
"""
_PREFECT = "prefect"
_GOOD_NEWS = ("batch_ready", "tests_ready", "finished", "lab_back")


def title(workspace: Workspace, name: str) -> str:
    """The campaign's name in Prefect: `NAME-HASH`, with a hash of its folder to make it unique."""
    folder = os.fsencode(workspace.folder.resolve())
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)}-{digest(folder)[:6]}"


def publish(workspace: Workspace, before: int) -> None:
    """Tells Prefect what happened since event `before`, by log lines, events and a summary.

    The summary is a Markdown artifact. An idle tick adds nothing, and a hold is published once.
    """
    ledger, logger, last_published = workspace.ledger(), get_run_logger(), before
    name = (spec_of(ledger) if ledger.specs else workspace.view()[0]).name
    key = re.sub(r"[^a-z0-9]+", "-", f"alloyloop-{title(workspace, name)}".lower())
    if workspace.incomplete():
        if _PREFECT not in (hold := HoldNews(workspace)).told:
            _emit(hold.message(), key)
            hold.note([_PREFECT])
        return
    with suppress(OSError, ValueError):
        last_published = min(int((workspace.folder / _TOLD).read_bytes()), before)
    with workspace.journal() as journal:
        kinds = Counter(entry.kind for entry in journal.entries(after=before))
    if kinds:
        logger.info("Recorded: %s.", ", ".join(f"{kind} ({n})" for kind, n in kinds.items()))
    for news in news_since(workspace, ledger, last_published):
        _emit(news, key)
    if last_published < ledger.head or not (workspace.folder / _TOLD).exists():
        write_atomically(workspace.folder / _TOLD, b"%d" % ledger.head)
    if last_published < ledger.head or not _has_artifact(key):
        summary = status(workspace)
        counts = {field: summary.get(field) for field in ("batches", "pending", "measured")}
        cells = {**counts, "problems": len(summary["problems"]), "head": summary["head"]}
        lines = [f"| state | {summary['state']} |", "|---|---|"]
        lines += [f"| {field} | {value} |" for field, value in cells.items()]
        create_markdown_artifact("\n".join(lines), key=key, description="Campaign status")


def _emit(news: News, key: str) -> None:
    """Logs a piece of news and emits it as a Prefect event, whose id is the same on a repeat."""
    logger = get_run_logger()
    (logger.info if news["event"] in _GOOD_NEWS else logger.warning)("%s", news["summary"])
    emit_event(
        f"alloyloop.{news['event']}",
        {
            "prefect.resource.id": key.replace("-", ".campaign.", 1),
            "prefect.resource.name": news["campaign"],
        },
        payload={**news},
        id=uuid5(NAMESPACE_URL, f"{key}/{news['number']}/{news['at']}"),
    )


def _has_artifact(key: str) -> bool:
    """Whether Prefect's server has an artifact with this key."""
    with get_client(sync_client=True) as client:
        wanted = ArtifactFilter.model_validate({"key": {"any_": [key]}})
        return bool(client.read_artifacts(artifact_filter=wanted, limit=1))
