"""Going through the inbox. An idle tick opens no file that it has seen before."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from alloyloop.adapters.inbox import (
    SETTLE_SECONDS,
    InboxFile,
    InboxNote,
    InboxNotes,
    list_inbox,
    may_create,
)
from alloyloop.adapters.tables.campaign_tables import rules_digest
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind, IntakeOutcome
from alloyloop.domain.results.subjects import Subjects
from alloyloop.domain.spec.campaign import Spec
from alloyloop.flows.hold import Hold
from alloyloop.flows.loop.intake import (
    AcceptedFile,
    FileIntake,
    IncomingFile,
    RefusedFile,
    Verdict,
    last_refusals,
)
from alloyloop.flows.loop.sample_files import reading_rules
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import digest

_IDLE_KINDS = (
    EventKind.FILE_REFUSED,
    EventKind.PROBLEM,
    EventKind.PROBLEM_SOLVED,
    EventKind.NOTIFIED,
    EventKind.SEALED,
    EventKind.FILE_ATTACHED,
    EventKind.NOTED,
    EventKind.BATCH_PROPOSED,
    EventKind.SAMPLES_PREPARED,
    EventKind.SAMPLES_SENT,
    EventKind.TESTS_ORDERED,
    EventKind.TESTS_PREPARED,
    EventKind.TESTS_SENT,
    EventKind.CAMPAIGN_FINISHED,
)
"""The kinds of event that cannot make a refused file acceptable."""


@dataclass
class InboxSurvey:
    """The files that have not been accepted under the spec's present column rules."""

    notes: InboxNotes
    context: str
    """A digest of all that a verdict depends on, besides the file."""
    faults: list[str]
    """Why the folder, or a part of it, could not be read."""
    skipped: list[str]
    """The names of the files that are skipped, as no results of this campaign."""
    refused: dict[str, str] = field(default_factory=dict)
    """By name, the last refusal of each file that has not changed since."""
    due: list[tuple[InboxFile, str | None]] = field(default_factory=list)
    """Each file that is new, or whose verdict may have changed, with its hash."""


def survey_inbox(workspace: Workspace, spec: Spec, ledger: Ledger, hold: Hold) -> InboxSurvey:
    """Sorts the inbox's files into those to read, refused and skipped. Records nothing."""
    folder, notes = workspace.folder / spec.lab.inbox, InboxNotes(workspace.folder)
    subjects, raw_rules = Subjects(spec, ledger), ("", reading_rules(spec))
    attachments = ledger.every_attachment()
    attached = {
        (kept.name, kept.digest)
        for kept in attachments
        if kept.withdrawn or kept.rules in raw_rules
    }
    names = {name for name, _ in attached}

    def belongs(name: str) -> bool:
        """Whether the file is attached already, or its path mentions exactly one sample or melt."""
        return name in names or len(subjects.in_path(name.removeprefix("inbox/"))) == 1

    listing = list_inbox(folder, spec.lab.inbox, belongs)
    if not folder.exists() and (may_create(workspace.folder, spec.lab.inbox) or not ledger.head):
        listing.faults = []
    elif notes.looks_unmounted(folder):
        listing.faults = [
            f"The inbox folder {spec.lab.inbox} is empty, and even its hidden .alloyloop is gone. "
            "If it is on a share, mount that. If it was emptied on purpose, put any file in it."
        ]
    survey = InboxSurvey(notes, _context(workspace, hold), listing.faults, listing.skipped)
    rules, refusals = rules_digest(spec), last_refusals(ledger)
    settled = {
        intake.file
        for intake in ledger.intakes
        if intake.outcome == IntakeOutcome.WITHDRAWN
        or (intake.outcome == IntakeOutcome.ACCEPTED and intake.rules == rules)
    }
    old, notes.files = notes.files, {}
    for file in listing.files:
        note = old.get(file.name)
        key = note.key if note and file.stamp and note.stamp == file.stamp else _read(file).key
        note = note if note and note.key == key else InboxNote("", key or "")
        note.stamp = file.stamp if key else ""
        notes.files[file.name] = note
        if key in settled or (file.name, key) in attached:
            note.ids = []
            continue
        refusal = refusals.get((file.name, key))
        if refusal:
            survey.refused[file.name] = note.refusal or refusal
        if note.context != survey.context or not (refusal or note.skipped):
            survey.due.append((file, key))
        elif note.skipped:
            survey.skipped.append(file.name)
    return survey


@dataclass
class InboxResult:
    """What one tick made of the inbox."""

    accepted: list[str]
    """The summary of each file that was taken in."""
    refused: list[Refusal]
    """The refusal of each refused file. One that was not read again has only its stored text."""
    faults: list[str]
    """Why the folder, or a part of it, could not be read."""


def collect_inbox(workspace: Workspace, hold: Hold) -> InboxResult:
    """Reads and records each inbox file that is new, or that may now be judged differently."""
    ledger = workspace.ledger()
    spec = spec_of(ledger)
    if may_create(workspace.folder, spec.lab.inbox):
        (workspace.folder / spec.lab.inbox).mkdir(exist_ok=True)
    survey = survey_inbox(workspace, spec, ledger, hold)
    verdicts: dict[str, Verdict] = {}
    context = survey.context
    if survey.due:
        seen = {intake.key for intake in ledger.intakes}
        if any(key not in seen for _, key in survey.due):
            time.sleep(SETTLE_SECONDS)
        verdicts = _take(workspace, hold, survey.due)
        context = _context(workspace, hold)
    accepted = []
    refused = {name: Refusal(text) for name, text in survey.refused.items()}
    for name, verdict in verdicts.items():
        note = survey.notes.files[name]
        note.context, note.skipped, note.ids, note.refusal = context, verdict is None, [], ""
        if isinstance(verdict, RefusedFile):
            refused[name], note.ids = verdict.refusal, verdict.unissued
            if verdict.stored is not verdict.refusal:
                note.refusal = str(verdict.refusal)
        else:
            refused.pop(name, None)
        if isinstance(verdict, AcceptedFile):
            accepted.append(verdict.summary)
    survey.notes.save()
    if context != survey.context and survey.refused.keys() - verdicts.keys():
        # What was just recorded may be what an older file was waiting for.
        again = collect_inbox(workspace, hold)
        return InboxResult(accepted + again.accepted, again.refused, survey.faults)
    return InboxResult(accepted, list(refused.values()), survey.faults)


def _take(
    workspace: Workspace, hold: Hold, due: list[tuple[InboxFile, str | None]]
) -> dict[str, Verdict]:
    """Reads and records these inbox files in one transaction, and returns each verdict by name.

    `due` has each file with its hash. A file that has changed since then is left out.
    """

    def unchanged(files: list[tuple[InboxFile, str | None]]) -> Iterator[IncomingFile]:
        return (incoming for file, key in files if (incoming := _read(file)).key == key)

    with workspace.journal(write=True) as journal:
        ledger = workspace.own_ledger(journal)
        taker = FileIntake(workspace, journal, spec_of(ledger), ledger, hold)
        verdicts = {incoming.name: taker.take(incoming) for incoming in unchanged(due)}
        if any(isinstance(verdict, AcceptedFile) for verdict in verdicts.values()):
            # A file may rely on a name that a later one introduced.
            again = [(f, key) for f, key in due if isinstance(verdicts.get(f.name), RefusedFile)]
            verdicts |= {incoming.name: taker.take(incoming) for incoming in unchanged(again)}
        for verdict in verdicts.values():
            if isinstance(verdict, RefusedFile):
                taker.record_refusal(verdict)
    return verdicts


def _read(file: InboxFile) -> IncomingFile:
    """An inbox file with its content."""
    return IncomingFile.read(Path(file.path), file.name, in_inbox=True)


def _context(workspace: Workspace, hold: Hold) -> str:
    """A hash that changes when a refused or skipped inbox file should be read again.

    It covers alloyloop's version, the hold, and the last event that could make a file acceptable.
    """
    if not workspace.database.path.exists():
        return ""
    with workspace.journal() as journal:
        history = journal.last_hash(other_than=_IDLE_KINDS)
    doubts = (bool(hold), sorted(hold.sightings), sorted(hold.foreign))
    return digest(repr((version("alloyloop"), history, doubts)).encode())[:16]
