"""Puts a campaign on hold when it could give one id to two alloys.

That can happen after a restore, in a copy, or beside another campaign. A campaign is on hold while
its database may lack events, or while ids are in use that it has not sent.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from alloyloop.adapters.claims import Claims, IdClaim, mark
from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.inbox import InboxNotes
from alloyloop.adapters.labs import Lab
from alloyloop.adapters.seals import SEALS
from alloyloop.adapters.tables.campaign_tables import campaign_tables
from alloyloop.adapters.tables.infer import named_ids
from alloyloop.advice import ANY_FOLDER, Command, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Sighting
from alloyloop.domain.record.ids import id_key, id_parts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.recovery import OrderSheet, of_lost_batches, unaccounted, unsent_tests
from alloyloop.domain.record.states import EventKind, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import listed
from alloyloop.flows.workspace import Workspace, spec_of

INSTRUMENT = "the instrument"
_SHEET = re.compile(r"(.+?)-(\d{3,})(-\d+)?\.(csv|xlsx)")


@dataclass
class Hold:
    """What keeps a campaign from issuing ids. It is true if the campaign is on hold."""

    resume: Command = field(default_factory=lambda: Command("resume", ANY_FOLDER, reason=...))
    """The command that lifts the hold."""
    incomplete: Refusal | None = None
    """The refusal, if the database may lack events. Nothing at all is recorded then."""
    reasons: list[str] = field(default_factory=list)
    """A sentence for each sign that ids are in use elsewhere."""
    sightings: dict[str, Sighting] = field(default_factory=dict)
    """The ids that are in use and that the record has not sent, by `id_key`."""
    test_sheets: list[OrderSheet] = field(default_factory=list)
    """The sheets in the outbox with tests that the record has not sent."""
    in_inbox: list[str] = field(default_factory=list)
    """The ids of later batches that result files name. They may be typing mistakes."""
    foreign: set[str] = field(default_factory=set)
    """The ids of other campaigns that read the same inbox, as `id_key` gives them."""
    prefixes: set[str] = field(default_factory=set)
    """The prefixes of ids that other campaigns or copies use."""
    stale_claims: list[Path] = field(default_factory=list)
    """The files in the inbox with which a lost history of this campaign claimed its ids."""

    def __bool__(self) -> bool:
        return bool(self.incomplete or self.reasons)

    @property
    def refusal(self) -> Refusal | None:
        """The refusal that explains the hold. None if the campaign is not on hold."""
        if not self.reasons:
            return self.incomplete
        return Refusal(
            f"The campaign is on hold. {' '.join(dict.fromkeys(self.reasons))}",
            Remedy(
                "If there is a newer campaign.db, put it back. To go on with this one, giving up "
                "the ids that are in use elsewhere",
                self.resume,
            ),
            consequence="No id is issued, and nothing is sent.",
        )

    @property
    def message(self) -> str:
        """The text of `refusal`. Empty if the campaign is not on hold."""
        return str(self.refusal or "")

    @property
    def command(self) -> str:
        """The command line that lifts the hold."""
        return str(self.resume)


def find_hold(workspace: Workspace) -> Hold:
    """The reasons why the campaign is on hold, as a `Hold` that is false if there are none.

    It writes nothing, and takes no lock.
    """
    if incomplete := workspace.missing_events():
        return Hold(workspace.resume_command, incomplete)
    while True:
        ledger = workspace.ledger()
        hold = ids_in_use(workspace, ledger)
        # What another process has done meanwhile would look like something that was lost.
        if not hold or workspace.ledger().head == ledger.head:
            return hold


def refuse_if_held(workspace: Workspace) -> None:
    """Raises the refusal of the hold, if the campaign is on hold."""
    if refusal := find_hold(workspace).refusal:
        raise refusal


def ids_in_use(workspace: Workspace, ledger: Ledger) -> Hold:
    """A `Hold` for sample ids that the outbox, inbox or instrument has and the ledger never sent.

    It is false if there are none. Such ids show that the whole folder was restored from a backup.
    """
    spec = spec_of(ledger) if ledger.specs else workspace.view()[0]
    hold = Hold(workspace.resume_command)
    if spec.lab.is_virtual:
        return hold
    seen: dict[str, list[str]] = {}
    for sighting in ledger.open_sightings:
        seen.setdefault(sighting.source, []).append(sighting.id)
    claims = _claims(workspace, spec)
    for sheet in _unsent_sheets(workspace, spec, ledger, list(claims.values())):
        source = f"the sheet {spec.lab.outbox}/{sheet.name}"
        if sheet.test == "batch":
            seen[source] = sheet.samples
        elif unsent := unsent_tests(spec, ledger, sheet.test, sheet.samples):
            hold.test_sheets.append(sheet._replace(samples=unsent))
            hold.reasons.append(f"campaign.db has not sent {source}.")
    if registered := _registered_by_format_2(workspace):
        seen[f"the folder's {SEALS}"] = registered
    own_claim = Claims(workspace.folder, workspace.folder / spec.lab.inbox).own
    for path, claim in claims.items():
        if path == own_claim:
            seen["the inbox"] = claim.ids
            hold.stale_claims.append(path)
        else:
            _respect_claim(hold, claim, ledger.prefix(spec))
    for source, ids in seen.items():
        if new := [name for name in unaccounted(ledger, ids) if id_key(name) not in hold.sightings]:
            hold.sightings |= {id_key(name): Sighting(name, source) for name in new}
            subject = source[0].upper() + source[1:]
            hold.reasons.append(f"{subject} knows more of {listed(new)} than campaign.db does.")
    if INSTRUMENT in seen:
        hold.prefixes.add(ledger.prefix(spec))
    for file, ids in InboxNotes(workspace.folder).naming_unissued_ids(spec.lab.inbox).items():
        explained = hold.sightings.keys() | hold.foreign
        if ahead := [
            name for name in of_lost_batches(ledger, ids) if id_key(name) not in explained
        ]:
            hold.in_inbox += ahead
            hold.reasons.append(
                f"{file} names {listed(ahead)}, of a batch that campaign.db has not proposed (if "
                "that is a typing mistake, fix the file)."
            )
    if hold.sightings or hold.test_sheets:
        hold.reasons.append("The folder may have been restored from a backup, or made anew.")
    return hold


def record_sightings(workspace: Workspace, sightings: list[Sighting]) -> None:
    """Records sample ids that are in use at the lab, although this database never sent them.

    Moving a sheet away then does not lift the hold.
    """
    known = {sighting.id for sighting in workspace.ledger().open_sightings}
    if new := [sighting for sighting in sightings if sighting.id not in known]:
        summary = f"in use, but not sent by this record: {listed(sighting.id for sighting in new)}"
        with workspace.journal(write=True) as journal:
            journal.append(EventKind.IDS_SIGHTED, summary, new)


def ask_instrument(workspace: Workspace, lab: Lab) -> None:
    """Records the campaign's sample ids that the lab knows and the ledger never sent.

    Nothing is recorded for a lab that has no `sample_ids` call.
    """
    ledger = workspace.ledger()
    prefix = ledger.prefix(spec_of(ledger))
    seen: set[str] = getattr(lab, "sample_ids", set)()
    ours = [name for name in seen if (parts := id_parts(name)) and parts.prefix == prefix]
    record_sightings(
        workspace, [Sighting(name, INSTRUMENT) for name in unaccounted(ledger, sorted(ours))]
    )


def post_claim(workspace: Workspace) -> None:
    """Writes the campaign's sample ids into a shared inbox, so that other campaigns avoid them.

    It is called before any of those samples is sent.
    """
    with workspace.journal() as journal:
        spec = workspace.recorded_spec(journal)
    inbox, notes = workspace.folder / spec.lab.inbox, InboxNotes(workspace.folder)
    claims = Claims(workspace.folder, inbox)
    if spec.lab.is_virtual or not claims.needed or notes.looks_unmounted(inbox):
        return
    if not (claim := _claim_of(workspace)):
        return
    posted = claims.read().get(claims.own)
    if not posted or (posted != claim and posted.mark in _marks(workspace)):
        claims.post(claim)
    notes.note_claim(inbox, claims.own.exists())


def _claim_of(workspace: Workspace) -> IdClaim | None:
    """The campaign's name, id prefix and sample ids, to post in an inbox. None without samples."""
    ledger = workspace.ledger()
    if not ledger.records:
        return None
    events = [record.sample.event for record in ledger.records.values()]
    events += [
        m.event for record in ledger.asked for m in record.moves if m.stage == Stage.PREPARED
    ]
    with workspace.journal() as journal:
        last = mark(max(events), journal.hash_of(max(events)) or "")
    spec = spec_of(ledger)
    return IdClaim(campaign=spec.name, mark=last, prefix=ledger.prefix(spec), ids=[*ledger.records])


def _marks(workspace: Workspace) -> set[str]:
    """The `mark` (number and hash) of every event in the campaign's database.

    An id list in the inbox is this campaign's own if it has one of these marks.
    """
    if not workspace.database.path.exists():
        return set()
    with workspace.journal() as journal:
        return {mark(*event) for event in journal.hashes().items()}


def _claims(workspace: Workspace, spec: Spec) -> dict[Path, IdClaim]:
    """The id lists of the inbox's users, by path, except those made from this database's events.

    They come from other campaigns, or from another copy or a lost state of this one.
    """
    board = Claims(workspace.folder, workspace.folder / spec.lab.inbox)
    claims = board.read()
    # A campaign whose own folder holds the inbox posts no claim.
    for home in board.inbox.parents if board.needed else ():
        with suppress(Refusal, OSError):
            if (home / workspace.database.path.name).exists() and (
                claim := _claim_of(Workspace(home))
            ):
                claims[home] = claim
    marks = _marks(workspace) if claims else set()
    return {path: claim for path, claim in claims.items() if claim.mark not in marks}


def _respect_claim(hold: Hold, claim: IdClaim, own_prefix: str) -> None:
    """Adds another campaign's ids and prefix to `hold`, with a reason if the prefixes clash."""
    hold.foreign |= set(map(id_key, claim.ids))
    hold.prefixes.add(claim.prefix)
    if claim.prefix == own_prefix:
        hold.reasons.append(
            f'Another campaign, "{claim.campaign}", reads the same inbox, and its ids start '
            f"with {claim.prefix} too. Give this one its own lab.inbox, or let `resume` give "
            "it another prefix."
        )


def _unsent_sheets(
    workspace: Workspace, spec: Spec, ledger: Ledger, claims: list[IdClaim]
) -> Iterator[OrderSheet]:
    """Yields each order sheet in the outbox that the ledger has no record of sending.

    Each comes with those of its sample ids that have this campaign's prefix. A sheet is skipped if
    another campaign's claim lists all those ids.
    """
    sent = {move.handle for record in ledger.asked for move in record.moves}
    sent |= {move.handle for move in ledger.order_moves}
    titles, prefix = {"batch", *(test.name for test in spec.tests)}, ledger.prefix(spec)
    for path in sorted((workspace.folder / spec.lab.outbox).glob("*-*")):
        if (
            not (match := _SHEET.fullmatch(path.name))
            or path.name in sent
            or match[1] not in titles
        ):
            continue
        number = int(match[2])
        try:
            tables = campaign_tables(read_bytes(path, path.name), path.name, spec)
            named = [
                id_key(name).upper() for table in tables for name in named_ids(table, spec.columns)
            ]
        except Refusal:
            named = [f"{prefix}-{number:03}-01"] if number > ledger.last_batch else []
        ids = [name for name in named if (parts := id_parts(name)) and parts.prefix == prefix]
        if not any(claim.campaign != spec.name and {*ids} <= {*claim.ids} for claim in claims):
            yield OrderSheet(path.name, match[1], number, ids)


def _registered_by_format_2(workspace: Workspace) -> list[str]:
    """The sample ids in the notes of storage format 2 whose events the database lacks.

    A folder of that old format has no backup copy of its events yet, so nothing else shows that it
    was restored.
    """
    paths = list((workspace.folder / SEALS).glob("[!.]*.json"))
    marks, ids = _marks(workspace) if paths else set(), []
    for path in (path for path in paths if path.stem not in marks):
        with suppress(OSError, ValueError, LookupError, TypeError):
            note = json.loads(path.read_bytes())
            ids += [*note["ids"], *(sample["id"] for sample in note["samples"])]
            ids += [move["sample"] for move in note["moves"] if move["stage"] == Stage.PREPARED]
    return ids
