"""Lifting a hold: replaying lost events, taking over from another folder, and retiring ids."""

import secrets
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from alloyloop.adapters.seals import Seals
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Fact, Sample, Seal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.pending_events import HoldLifted, UnreplayedEvents
from alloyloop.domain.record.recovery import (
    given_up,
    put_in_doubt,
    tests_taken_back,
    unaccounted,
    used_otherwise,
)
from alloyloop.domain.record.states import EventKind, Stage, Topic
from alloyloop.domain.views.event_words import message_for
from alloyloop.domain.views.message import Message
from alloyloop.flows.hold import find_hold, ids_in_use, post_claim
from alloyloop.flows.recording import record
from alloyloop.flows.workspace import Workspace, record_notice, spec_of
from alloyloop.permissions import give_permissions
from alloyloop.store.catch_up import Difference, catch_up, difference
from alloyloop.store.event_copy import EventCopy
from alloyloop.store.journal import LoggedEvent

_OF_VALUES = (
    EventKind.RESULTS_RECORDED,
    EventKind.PHASES_ACCEPTED,
    EventKind.CORRECTED,
    EventKind.CONFIRMED,
    EventKind.FILE_WITHDRAWN,
)
"""The kinds of event that change values, which a person must repeat if they were lost."""


@dataclass
class _Recovery:
    """What `resume` has done and found so far."""

    replayed: int = 0
    left: dict[str, Difference] = field(default_factory=dict)
    """What could not be replayed, by the file that has it."""
    may_lack_ids: bool = False
    """Whether ids may have been issued that nothing here tells of."""
    takes_over: bool = False


def resume(workspace: Workspace, reason: str) -> Message:
    """Takes the campaign off hold, after recovering lost events and giving up ids used elsewhere.

    The message lists those events and ids, and what could not be recovered.
    """
    with workspace.lock:
        if not find_hold(workspace):
            raise Refusal("The campaign is not on hold, so there is nothing to resume.")
        recovery = _Recovery()
        _replay_own_copy(workspace, recovery)
        if workspace.is_unsealed_copy():
            _take_over(workspace, recovery)
        if not workspace.ledger().specs:
            workspace.adopt_spec()
        message = _record_resumption(workspace, recovery, reason)
        post_claim(workspace)
        return message


def _replay_own_copy(workspace: Workspace, recovery: _Recovery) -> None:
    """Adds to the database the events that only this folder's backup copy of the events has.

    If some of them cannot be added, that file is set aside under another name.
    """
    copy = workspace.event_copy
    if not workspace.database.path.exists():
        workspace.database.create()
        with suppress(FileNotFoundError):
            give_permissions(workspace.database.path, copy.path.stat())
    if not _replay(workspace, copy, recovery):
        recovery.left[copy.set_aside().name] = recovery.left.pop(str(copy.path))


def _replay(workspace: Workspace, copy: EventCopy, recovery: _Recovery) -> bool:
    """Adds the events of `copy` that the database lacks. Returns whether it now has them all."""
    with workspace.journal(write=True, resuming=True) as journal:
        missing = difference(journal, copy)
        catch_up(journal, missing)
        whole = copy.is_within(journal)
    recovery.replayed += len(missing.following)
    if not whole:
        recovery.left[str(copy.path)] = missing
        recovery.may_lack_ids |= bool(missing.damaged_lines)
    return whole


def _take_over(workspace: Workspace, recovery: _Recovery) -> None:
    """Puts every reachable copy of the campaign's folder on hold, and adds its new events here."""
    recovery.takes_over, complete = True, False
    visited = {workspace.folder.resolve()}
    places = Seals(workspace.folder).possible_senders(workspace.ledger().seals)
    while places:
        if (place := places.pop(0)) in visited:
            continue
        visited.add(place)
        if not _is_twin(place, workspace):
            continue
        seals, copy = Seals(place), EventCopy(place)
        with ExitStack() as stack:
            # A folder that cannot be written cannot be stopped, but its events can still be read.
            with suppress(Refusal, OSError):
                stack.enter_context(Workspace(place).lock)
            whole = _replay(workspace, copy, recovery)
            known = workspace.ledger().seals
            places += seals.possible_senders(known)
            was_sending = whole and seals.may_send(known)
            with suppress(OSError):
                seals.hand_over(workspace.folder)
                complete |= was_sending
    recovery.may_lack_ids |= not complete


def _is_twin(place: Path, workspace: Workspace) -> bool:
    """Whether the folder holds another copy of this campaign. Its database may be damaged."""
    with suppress(Refusal, OSError):
        Workspace(place).copy_events()
    first_seal = workspace.ledger().seals[0]
    with workspace.journal() as journal:
        sealed = journal.hash_of(first_seal.event)
    with suppress(Refusal, OSError):
        return any(entry.hash == sealed for entry in EventCopy(place).entries())
    return False


def _record_resumption(workspace: Workspace, recovery: _Recovery, reason: str) -> Message:
    """Records the event that lifts the hold, and gives up the sample ids in use elsewhere."""
    ledger = workspace.ledger()
    spec, hold = spec_of(ledger), ids_in_use(workspace, ledger)
    ids = [*(sighting.id for sighting in hold.sightings.values()), *hold.in_inbox]
    for missing in recovery.left.values():
        ids += _ids_of(missing.unreplayable, ledger)
    retired = dict.fromkeys(ids)
    prefix = _free_prefix(ledger.prefix(spec), hold.prefixes, recovery.may_lack_ids)
    facts: list[Fact] = given_up(spec, ledger, retired, prefix)
    facts += tests_taken_back(spec, ledger, hold.test_sheets)
    doubts = put_in_doubt(spec, ledger, retired) if recovery.may_lack_ids else []
    seals, new_seals = Seals(workspace.folder), list[Seal]()
    if recovery.takes_over:
        new_seals.append(seals.new())
        seals.announce_takeover([*ledger.seals, *new_seals])
    event = HoldLifted(
        [*facts, *doubts, *new_seals],
        samples=list(dict.fromkeys(move.sample for move in doubts)),
        replayed_events=recovery.replayed,
        takes_over=recovery.takes_over,
        retired_ids=[*retired],
        test_sheets=[sheet.name for sheet in hold.test_sheets],
        new_prefix="" if prefix == ledger.prefix(spec) else prefix,
        unreplayed=[_unreplayed(file, missing) for file, missing in recovery.left.items()],
        spec_is_older=bool(recovery.replayed) and _has_an_older_spec(workspace),
    )
    with workspace.journal(write=True, resuming=True) as journal:
        number = record(journal, spec, event, reason)
        record_notice(journal, ledger, Topic.HOLD, "")
    for path in hold.stale_claims:
        with suppress(OSError):
            path.unlink()
    return message_for(spec, event, number)


def _has_an_older_spec(workspace: Workspace) -> bool:
    """Whether campaign.toml is an earlier version than the last recorded one."""
    *earlier, recorded = (version.text for version in workspace.ledger().specs)
    on_disk = workspace.view()[1].specs[-1].text
    return on_disk != recorded and on_disk in earlier


def _ids_of(entries: list[LoggedEvent], ledger: Ledger) -> list[str]:
    """The sample ids in another copy's events that this ledger must not use any more.

    These are ids that the ledger lacks or has for another alloy, and ids that only the copy sent.
    """
    samples, sent = [], []
    for rows in (entry.rows() for entry in entries):
        samples += [
            Sample(
                row["id"],
                row["batch"],
                row["composition"],
                row["treatment"],
                melt=row.get("melt", ""),
            )
            for row in rows.get("sample", ())
        ]
        sent += [row["sample"] for row in rows.get("move", ()) if row["stage"] == Stage.PREPARED]
    return used_otherwise(ledger, samples) + unaccounted(ledger, sent)


def _free_prefix(present: str, taken: set[str], may_lack_ids: bool) -> str:
    """A prefix for new ids that is not `taken`: the present one, or that with a number.

    With `may_lack_ids`, nobody knows what other copies have chosen, so the number is random.
    """
    if may_lack_ids:
        letters = present.rstrip("0123456789")
        choices = (f"{letters}{100 + secrets.randbelow(900)}" for _ in count())
        return next(choice for choice in choices if choice not in {present, *taken})
    choices = (f"{present}{number}" if number > 1 else present for number in count(1))
    return next(choice for choice in choices if choice not in taken)


def _unreplayed(file: str, missing: Difference) -> UnreplayedEvents:
    """A summary of the events in `file` that could not be added to the database.

    It counts them and the damaged lines, and lists those that changed measured values.
    """
    entries = missing.unreplayable
    to_repeat = [(e.at, e.kind, e.summary) for e in entries if e.kind in _OF_VALUES]
    return UnreplayedEvents(file, len(entries), missing.damaged_lines, to_repeat)
