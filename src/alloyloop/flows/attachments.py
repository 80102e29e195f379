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
from alloyloop.domain.record.states import EventKind
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed
from alloyloop.domain.views.audit_fields import AttachedFile
from alloyloop.flows.hold import refuse_if_held
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import digest

MAX_NOTE = 10_000
_MOST_FLAGGED = 5


def attach(workspace: Workspace, sample: str, paths: Sequence[Path], reason: str) -> str:
    """Keeps all of these files with a sample, or none of them, and says so."""
    if not paths:
        raise Refusal("Name the files to attach.")
    workspace.adopt_spec()
    refuse_if_held(workspace)
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        record, new, with_results = ledger.require(sample), list[Attachment](), []
        for path in paths:
            content = read_bytes(path, str(path), MAX_ATTACHMENT_BYTES)
            name = path.name.encode(errors="replace").decode()
            reading = read_raw(RawFile(name, content, spec, is_named=True)) or Reading(UNREAD)
            one = Attachment(record.id, name, digest(content), len(content), reading.kind)
            workspace.attachments.keep(one, content)
            if not any(other.sample == record.id for other in ledger.attached_with(one.digest)):
                ledger.add([one])
                new.append(one)
                with_results += [name] if reading.table else []
        if not new:
            return f"{record.id} has {'it' if len(paths) == 1 else 'them'} already."
        summary = f"{listed(one.name for one in new)}: attached to {record.id}"
        journal.append(EventKind.FILE_ATTACHED, summary, new, reason)
    if with_results:
        summary += f". To record the results in {listed(with_results)}, use `import` with --sample."
    return summary


def note(workspace: Workspace, text: str, sample: str | None) -> str:
    """Keeps a remark, and returns it as the history shows it."""
    text = text.strip().encode(errors="replace").decode()
    if not 0 < len(text) <= MAX_NOTE:
        raise Refusal(
            f"A note has from 1 to {MAX_NOTE:,} characters. Attach a longer one as a file."
        )
    workspace.adopt_spec()
    refuse_if_held(workspace)
    with workspace.journal(write=True) as journal:
        ledger = journal.ledger()
        if not sample and ledger.named(text):
            raise Refusal(f"{text} is a sample. Give the text of the note after it.")
        about = ledger.require(sample).id if sample else ""
        summary = f"{about or 'the campaign'}: {text}"
        journal.append(EventKind.NOTED, summary, [Note(about, text)])
    return summary


def reading_of(workspace: Workspace, spec: Spec, attachment: Attachment) -> Reading | None:
    """What today's formats find in an attachment. It is refused if its bytes are lost."""
    content = workspace.attachments.read(attachment)
    return read_raw(RawFile(attachment.name, content, spec, is_named=True))


def attached_files(workspace: Workspace, ledger: Ledger, sample: str) -> list[AttachedFile]:
    """The attachments of one sample, oldest first."""
    return [
        {
            "name": one.name,
            "kind": one.kind,
            "sha256": one.digest,
            "size": one.size,
            "path": str(workspace.attachments.path(one)),
            "remarks": one.remarks,
        }
        for one in ledger.attached()
        if one.sample == sample
    ]


def blank_remarks(spec: Spec, ledger: Ledger) -> list[str]:
    """For `status`: why the files of samples that are still awaited left a value blank."""
    if not ledger.attachments:
        return []
    awaited = {record.id for record in ledger.pending(spec)}
    awaited |= {order.record.id for order in open_orders(spec, ledger)}
    files = [one for one in ledger.attached() if one.remarks and one.sample in awaited]
    lines = [f"{one.sample}, {one.name}: {' '.join(one.remarks)}" for one in files[-_MOST_FLAGGED:]]
    if more := len(files) - len(lines):
        lines.append(f"{counted(more, 'more file')} left a value blank; `explain` says why.")
    return lines
