"""An id means one alloy for ever, also after a restore, a copy, or beside another campaign.

A campaign holds while its surroundings know of samples that its database does not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.inbox import InboxNotes
from alloyloop.adapters.labs import Lab
from alloyloop.adapters.register import Claim, Claims, Register, mark
from alloyloop.adapters.tables.campaign_tables import campaign_tables
from alloyloop.adapters.tables.layout import Layout, named_ids
from alloyloop.adapters.tables.rows import TARGET_SLACK, read_rows
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Alias, Fact, Move, Sample
from alloyloop.domain.record.ids import id_key, id_parts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.recovery import (
    WITNESSED_STAGES,
    Witness,
    lost_ids,
    of_lost_batches,
    resumed,
)
from alloyloop.domain.record.states import EventKind, Stage, Topic
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import listed, shell_word
from alloyloop.flows.workspace import Workspace, record_notice, spec_of
from alloyloop.store.journal import digest

_SHEET = re.compile(r"batch-(\d{3,})(-\d+)?\.(csv|xlsx)")
_RESTORED = "It may have been restored from a backup, or made anew."


@dataclass
class Hold:
    """True if the campaign holds."""

    folder: str = "DIR"
    reasons: list[str] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)
    """The ids in doubt, as `id_key` gives them."""
    foreign: set[str] = field(default_factory=set)
    """Likewise those of other campaigns that read the same inbox."""
    witnesses: dict[str, Witness] = field(default_factory=dict)
    """By their name in the register."""
    prefixes: set[str] = field(default_factory=set)
    """Those that others use."""
    stale_claims: list[Path] = field(default_factory=list)
    twins: list[Register] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.reasons)

    @property
    def command(self) -> str:
        return f'alloyloop resume {shell_word(self.folder)} --reason "..."'

    @property
    def message(self) -> str:
        """Empty unless the campaign holds."""
        return (
            f"The campaign is on hold. {' '.join(dict.fromkeys(self.reasons))}\nNo id is issued, "
            "and nothing is sent. If there is a newer campaign.db, put it back. To go on with this "
            f"one, taking back any lost samples or retiring their ids:\n  {self.command}"
        ) * bool(self)


def find_hold(workspace: Workspace) -> Hold:
    """Writes nothing, and takes no lock."""
    while True:
        ledger = workspace.ledger()
        hold = _survey(workspace, ledger)
        # What another process has done meanwhile would look like something that was lost.
        if not hold or workspace.ledger().head == ledger.head:
            return hold


def refuse_if_held(workspace: Workspace) -> None:
    if hold := find_hold(workspace):
        raise Refusal(hold.message)


def keep_evidence(workspace: Workspace, hold: Hold) -> None:
    """So that moving a sheet away does not lift the hold that it caused."""
    register = Register(workspace.folder)
    for name in hold.witnesses.keys() - {*register.marks()}:
        if name.startswith("sheet"):
            register.write(name, hold.witnesses[name])


def ask_instrument(workspace: Workspace, lab: Lab) -> None:
    """Notes the ids that the lab has seen and the ledger has not sent, if the lab can tell."""
    ledger = workspace.ledger()
    prefix = ledger.prefix(spec_of(ledger))
    seen: set[str] = getattr(lab, "sample_ids", set)()
    ours = [name for name in seen if (parts := id_parts(name)) and parts.prefix == prefix]
    if lost := lost_ids(ledger, Witness(ids=sorted(ours))):
        Register(workspace.folder).write("instrument", Witness("the instrument", ids=lost))


def keep_register(workspace: Workspace) -> None:
    """Brings the register up to date. It must be, before anything goes out."""
    register, marks = Register(workspace.folder), _marks(workspace)
    with workspace.journal() as journal:
        spec = workspace.recorded_spec(journal)
        if spec.lab.is_imaginary:
            return
        done = max((int(name[:6]) for name in register.marks() if name in marks), default=0)
        head = journal.head()[0]
        facts: list[Fact] = [
            fact
            for kind in (Sample, Alias, Move)
            for fact in journal.facts(kind, head, after=done)
            if not isinstance(fact, Move) or fact.stage in WITNESSED_STAGES
        ]
        if facts:
            done = max(fact.event for fact in facts)
            samples = [replace(f, reasons={}) for f in facts if isinstance(f, Sample)]
            aliases = [fact for fact in facts if isinstance(fact, Alias)]
            moves = [fact for fact in facts if isinstance(fact, Move)]
            witness = Witness("the folder's register", samples, aliases, moves)
            register.write(mark(done, journal.hashes()[done]), witness)
        latest = mark(done, journal.hashes()[done]) if done else ""
    inbox = workspace.folder / spec.lab.inbox
    claims = Claims(workspace.folder, inbox)
    if latest and claims.needed and not InboxNotes(workspace.folder).looks_unmounted(inbox):
        posted = claims.read().get(claims.own)
        ledger = workspace.ledger()
        present = (latest, ledger.prefix(spec))
        if not posted or (posted.mark in marks and (posted.mark, posted.prefix) != present):
            claims.post(Claim(spec.name, latest, ledger.prefix(spec), list(ledger.records)))
        InboxNotes(workspace.folder).note_claim(inbox, claims.own.exists())


def seal(workspace: Workspace) -> None:
    """Ties an instrument's campaign to this very folder, if it is not tied yet."""
    ledger = workspace.ledger()
    if spec_of(ledger).lab.is_instrument and not ledger.seal:
        fresh = Register(workspace.folder).new_seal()
        with workspace.journal(write=True) as journal:
            journal.append(EventKind.SEALED, "only this folder may send to the instrument", [fresh])


def resume(workspace: Workspace, reason: str) -> str:
    with workspace.lock:
        if spec_fault := workspace.adopt_spec():
            raise Refusal(spec_fault)
        if not (hold := find_hold(workspace)):
            raise Refusal("The campaign is not on hold, so there is nothing to resume.")
        register, marks = Register(workspace.folder), _marks(workspace)
        with workspace.journal(write=True) as journal:
            spec = spec_of(ledger := journal.ledger())
            witnesses = [*hold.witnesses.values(), *_inbox_sheets(workspace, spec, ledger)]
            summary, facts = resumed(spec, ledger, witnesses, hold.prefixes)
            fresh = [register.new_seal()] if spec.lab.is_instrument else []
            for twin in hold.twins:
                twin.hand_over(workspace.folder)
            journal.append(EventKind.RESUMED, summary, [*facts, *fresh], reason)
            record_notice(journal, ledger, Topic.HOLD, "")
        for name in {*register.marks()} - marks:
            register.remove(name)
        for path in hold.stale_claims:
            with suppress(OSError):
                path.unlink()
        keep_register(workspace)
        return summary


def _marks(workspace: Workspace) -> set[str]:
    if not workspace.database.path.exists():
        return set()
    with workspace.journal() as journal:
        return {mark(*event) for event in journal.hashes().items()}


def _survey(workspace: Workspace, ledger: Ledger) -> Hold:
    spec = spec_of(ledger) if ledger.specs else workspace.view()[0]
    hold, register = Hold(workspace.shown), Register(workspace.folder)
    if spec.lab.is_imaginary:
        return hold
    marks = _marks(workspace)
    if spec.lab.is_instrument and ledger.seal and not register.is_sealed(ledger.seal):
        hold.twins = register.twins(ledger.seal)
        hold.reasons.append(
            "This folder or its database is a copy, or another copy has taken over, so the "
            "instrument may have made samples that it does not know of. Only one copy may send."
        )
        hold.lost |= {id_key(r.id) for r in ledger.asked if not any(m.lab for m in r.moves)}
    for place in (register, *hold.twins):
        for name in (name for name in place.marks() if name not in marks):
            hold.witnesses[name] = witness = place.read(name) or Witness()
            if not witness.source:
                hold.reasons.append(
                    f"{place.folder / name}.json tells of lost samples, unreadably."
                )
    hold.witnesses = dict(_outbox_sheets(workspace, spec, ledger)) | hold.witnesses
    _weigh_claims(hold, workspace, spec, ledger, marks)
    hold.witnesses = dict(sorted(hold.witnesses.items()))
    for witness in hold.witnesses.values():
        if lost := [name for name in lost_ids(ledger, witness) if id_key(name) not in hold.lost]:
            hold.lost |= set(map(id_key, lost))
            hold.reasons.append(
                f"{witness.source[0].upper()}{witness.source[1:]} knows more of {listed(lost)} "
                "than campaign.db does."
            )
    for name, ids in _ahead_in_inbox(workspace, spec, ledger).items():
        if ids := [one for one in ids if id_key(one) not in hold.lost | hold.foreign]:
            hold.reasons.append(
                f"{name} names {listed(ids)}, of a batch that campaign.db has not proposed (if "
                "that is a slip, mend the file)."
            )
    if "instrument" in hold.witnesses:
        hold.prefixes.add(ledger.prefix(spec))
    hold.reasons += [_RESTORED] * bool(hold.lost)
    return hold


def _weigh_claims(
    hold: Hold, workspace: Workspace, spec: Spec, ledger: Ledger, marks: set[str]
) -> None:
    claims = Claims(workspace.folder, workspace.folder / spec.lab.inbox)
    for path, claim in claims.read().items():
        if claim.mark in marks:
            continue
        if path == claims.own or claim.mark in hold.witnesses:
            hold.witnesses[f"~{path.stem}"] = Witness("the inbox", ids=claim.ids)
            hold.stale_claims.append(path)
            continue
        hold.foreign |= set(map(id_key, claim.ids))
        hold.prefixes.add(claim.prefix)
        if claim.prefix == ledger.prefix(spec):
            hold.reasons.append(
                f'Another campaign, "{claim.campaign}", reads the same inbox, and its ids start '
                f"with {claim.prefix} too. Give this one its own lab.inbox, or let `resume` give "
                "it another prefix."
            )


def _outbox_sheets(
    workspace: Workspace, spec: Spec, ledger: Ledger
) -> Iterator[tuple[str, Witness]]:
    """Those that the ledger has not sent. Another campaign's are none of its business."""
    sent = {move.handle for record in ledger.asked for move in record.moves}
    claims = Claims(workspace.folder, workspace.folder / spec.lab.inbox).read()
    for path in sorted((workspace.folder / spec.lab.outbox).glob("batch-*")):
        if (match := _SHEET.fullmatch(path.name)) and path.name not in sent:
            name, batch = f"the sheet {spec.lab.outbox}/{path.name}", int(match[1])
            try:
                witness = _read_sheet(path, name, spec, ledger, batch)
            except Refusal:
                unseen = [f"{ledger.prefix(spec)}-{batch:03}-01"] * (batch > ledger.last_batch)
                witness = Witness(name, ids=unseen)
            named = {*witness.ids, *(sample.id for sample in witness.samples)}
            theirs = (c for p, c in claims.items() if c.campaign != spec.name and named <= {*c.ids})
            if named and not any(theirs):
                yield f"sheet-{digest(repr(witness).encode())[:16]}", witness


def _ahead_in_inbox(workspace: Workspace, spec: Spec, ledger: Ledger) -> dict[str, list[str]]:
    """By file, the ids that it names of batches that have not been proposed."""
    named = InboxNotes(workspace.folder).naming_unissued_ids(spec.lab.inbox)
    return {name: ids for name in named if (ids := of_lost_batches(ledger, named[name]))}


def _inbox_sheets(workspace: Workspace, spec: Spec, ledger: Ledger) -> Iterator[Witness]:
    """The refused files that name lost batches: a filled-in sheet still gives their alloys."""
    notes = InboxNotes(workspace.folder)
    for name, ids in _ahead_in_inbox(workspace, spec, ledger).items():
        witness = Witness(name)
        with suppress(Refusal):
            witness = _read_sheet(notes.path(spec.lab.inbox, name), name, spec, ledger, 0)
        samples = [sample for sample in witness.samples if sample.id in ids]
        moves = [move for move in witness.moves if move.sample in ids]
        yield Witness(name, samples, moves=moves, ids=ids)


def _read_sheet(path: Path, name: str, spec: Spec, ledger: Ledger, batch: int) -> Witness:
    """The ids of this campaign in a table, with their alloys as far as they can be read."""
    witness, prefix = Witness(name), ledger.prefix(spec)
    for table in campaign_tables(read_bytes(path, name), name, spec):
        found = {one: parts for one in named_ids(table, spec) if (parts := id_parts(one))}
        ours = {id_key(one).upper(): p for one, p in found.items() if p.prefix == prefix}
        witness.ids += ours
        with suppress(Refusal):
            layout = Layout(table, spec, TARGET_SLACK)
            layout.properties, layout.deviations = {}, {}
            layout.roles = {role: c for role, c in layout.roles.items() if role == "id"}
            for row in read_rows(table, layout, spec):
                if (own := id_key(row.name).upper()) in ours and row.composition:
                    original = re.fullmatch(r"(.*)-R\d+", own)
                    sample = Sample(own, batch or ours[own].batch, row.composition, row.treatment)
                    sample.awaited, sample.remake_of = spec.awaited, original and original[1]
                    witness.samples.append(sample)
                    witness.moves.append(Move(own, Stage.PREPARED, "folder", path.name))
    return witness
