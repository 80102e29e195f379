"""Attachments and notes: keeping them, and reading them back."""

from collections.abc import Sequence
from pathlib import Path

from alloyloop.adapters.attachments import MAX_ATTACHMENT_BYTES
from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.instruments import UNREAD, RawFile, Reading, read_raw
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Attachment, Note
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.pending_events import FilesAttached, NoteAdded
from alloyloop.domain.results.subjects import Subjects
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed
from alloyloop.domain.views.audit_fields import AttachedFile
from alloyloop.domain.views.event_words import message_for
from alloyloop.domain.views.message import Message
from alloyloop.flows import recording
from alloyloop.flows.hold import refuse_if_held
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import digest

MAX_NOTE = 10_000
_MOST_FLAGGED = 5


def attach(workspace: Workspace, sample: str, paths: Sequence[Path], reason: str) -> Message:
    """Stores these files as attachments of a sample. If one is refused, none is attached."""
    if not paths:
        raise Refusal("Name the files to attach.")
    workspace.adopt_spec()
    refuse_if_held(workspace)
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        record, new, warnings = ledger.require(sample), list[Attachment](), []
        for path in paths:
            content = read_bytes(path, str(path), MAX_ATTACHMENT_BYTES)
            name, key = path.name.encode(errors="replace").decode(), digest(content)
            for lost in workspace.attachments.lost(ledger.attachments.get(key, ())):
                workspace.attachments.keep(lost, content)
                warnings.append(f"{lost.name} was missing or had changed, and is restored.")
            if any(other.sample == record.id for other in ledger.attached_with(key)):
                continue
            reading = read_raw(RawFile(name, content, spec, is_named=True)) or Reading(UNREAD)
            attachment = Attachment(record.id, name, key, len(content), reading.kind)
            attachment.remarks = [*reading.remarks] if reading.kind == UNREAD else []
            workspace.attachments.keep(attachment, content)
            ledger.add([attachment])
            new.append(attachment)
            remarks = [doubt_of_owner(spec, ledger, attachment, reading), *attachment.remarks]
            if reading.table:
                remarks.append("To record its results, use `import` with --sample.")
            warnings += [f"{name}: {remark}" for remark in remarks if remark]
        names = [attachment.name for attachment in new]
        event = FilesAttached(new, [record.id], names, already_attached=len(paths) - len(new))
        number = recording.record(journal, spec, event, reason) if new else None
    return message_for(spec, event, number, warnings)


def doubt_of_owner(spec: Spec, ledger: Ledger, attachment: Attachment, reading: Reading) -> str:
    """A sentence on why a file may not belong to the sample that it is attached to, or nothing."""
    subjects, record = Subjects(spec, ledger), ledger.records[attachment.sample]
    named = [*subjects.in_path(attachment.name), *subjects.in_names(reading.names)]
    named = subjects.distinct([*named, *subjects.in_texts(reading.header)])
    if record.id not in named and named == [record.sample.melt]:
        return f"The file names the melt {named[0]}, and this coupon may have been treated since."
    if named and not {record.id, record.sample.library} & {*named}:
        return f"The file names {listed(named)}, and not {record.id}."
    if others := {other.sample for other in ledger.attached_with(attachment.digest)} - {record.id}:
        return f"The same file is attached to {listed(others)}."
    return ""


def note(workspace: Workspace, text: str, sample: str | None) -> Message:
    """Records a remark on a sample, or on the whole campaign."""
    text = text.strip().encode(errors="replace").decode()
    if not 0 < len(text) <= MAX_NOTE:
        raise Refusal(
            f"A note has from 1 to {MAX_NOTE:,} characters. Attach a longer one as a file."
        )
    workspace.adopt_spec()
    refuse_if_held(workspace)
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        if not sample and ledger.named(text):
            raise Refusal(f"{text} is a sample. Give the text of the note after it.")
        about = ledger.require(sample).id if sample else ""
        event = NoteAdded([Note(about, text)], [about] if about else [], text)
        return message_for(spec, event, recording.record(journal, spec, event))


def reading_of(workspace: Workspace, spec: Spec, attachment: Attachment) -> Reading | None:
    """An attachment parsed by the first instrument format that recognises it, or None.

    It is refused if the attachment's bytes are lost.
    """
    content = workspace.attachments.read(attachment)
    return read_raw(RawFile(attachment.name, content, spec, is_named=True))


def attached_files(workspace: Workspace, ledger: Ledger, sample: str) -> list[AttachedFile]:
    """The attachments of one sample, oldest first."""
    return [
        {
            "name": attachment.name,
            "kind": attachment.kind,
            "sha256": attachment.digest,
            "size": attachment.size,
            "path": str(workspace.attachments.path(attachment)),
            "remarks": attachment.remarks,
        }
        for attachment in ledger.attached()
        if attachment.sample == sample
    ]


def check_attachments(workspace: Workspace, ledger: Ledger) -> None:
    """Refuses if any attachment that has not been withdrawn is missing or has changed."""
    if lost := workspace.attachments.lost(ledger.attached()):
        raise workspace.attachments.refusal(lost)


def lost_folder(workspace: Workspace, ledger: Ledger) -> list[str]:
    """A warning for `status` if the folder of attachments is missing, or else an empty list."""
    if not ledger.attachments or workspace.attachments.folder.is_dir() or not ledger.attached():
        return []
    return [f"The folder {workspace.attachments.folder} is missing. Copy it back from a backup."]


def blank_remarks(spec: Spec, ledger: Ledger) -> list[str]:
    """Lines for `status` on why the attached files of awaited samples left a value blank."""
    if not ledger.attachments:
        return []
    awaited = {record.id for record in ledger.pending(spec)}
    awaited |= {order.record.id for order in open_orders(spec, ledger)}
    files = [file for file in ledger.attached() if file.remarks and file.sample in awaited]
    lines = [
        f"{file.sample}, {file.name}: {' '.join(file.remarks)}" for file in files[-_MOST_FLAGGED:]
    ]
    if more := len(files) - len(lines):
        lines.append(f"{counted(more, 'more file')} left a value blank; `explain` says why.")
    return lines
