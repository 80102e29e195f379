"""A campaign's folder: its database, its lock and its spec."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from alloyloop.adapters.attachments import ATTACHMENTS, AttachmentStore
from alloyloop.adapters.labs import open_lab, open_test_lab
from alloyloop.adapters.output_names import check_not_named_as_document
from alloyloop.adapters.redaction import without_secrets
from alloyloop.adapters.seals import SEALS, Seals
from alloyloop.adapters.spec_file import (
    SPEC_FILE,
    named_files,
    parse_spec,
    read_named_files,
    read_spec_text,
)
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.advice import Command, Place, Remedy
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.record.amendments import (
    check_amendment,
    check_new_settings,
    differences,
    requests,
)
from alloyloop.domain.record.facts import Notice, Seal, SpecVersion
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind, Topic
from alloyloop.domain.spec.campaign import Spec
from alloyloop.store.catch_up import describe_gap
from alloyloop.store.database import Database
from alloyloop.store.event_copy import EVENT_COPY, CopyExtent, EventCopy
from alloyloop.store.journal import Journal, Snapshot, digest

if TYPE_CHECKING:
    from alloyloop.domain.models.problem import Problem

RETURNED = "returned"
"""The folder that holds the files that an instrument gave."""


@dataclass(frozen=True)
class Edit:
    """A version of the spec as it stands on disk, which is checked and not yet recorded."""

    text: str
    files: dict[str, bytes]
    schemas: dict[str, Any] = field(default_factory=dict)

    @property
    def version(self) -> SpecVersion:
        """The `SpecVersion` to store for this edit: its text, file hashes and table schemas."""
        return SpecVersion(
            self.text, {role: digest(data) for role, data in self.files.items()}, self.schemas
        )


class Workspace:
    """One campaign's folder, as one user works in it: its database, spec, lock and attachments."""

    def __init__(self, folder: str | Path, actor: str | None = None) -> None:
        self._given, self.folder = str(folder), Path(folder).absolute()
        self.actor = actor or os.environ.get("ALLOYLOOP_USER") or _login_name()
        self.database = Database(self.folder / "campaign.db")
        self.event_copy = EventCopy(self.folder)
        # The operating system frees this lock when its holder dies, so it is never stale.
        self._lock = FileLock(self.folder / ".campaign.lock")
        self._checked = False
        self._known: Snapshot | None = None
        self._problem: tuple[tuple[object, ...], Problem, Schemas] | None = None
        if not self.database.path.exists():
            read_spec_text(self.folder)

    @property
    def lock(self) -> FileLock:
        """The lock that a tick or a decision holds. Refuses if the campaign's folder is gone.

        Taking the lock would otherwise create that folder again.
        """
        if not self.folder.is_dir():
            raise Refusal(f"{self.shown} is gone, with its campaign.db.")
        return self._lock

    @property
    def shown(self) -> str:
        """The folder's path for messages: as the user wrote it, if that still leads there.

        Otherwise, as after a change of the working directory, it is the absolute path.
        """
        with suppress(OSError):  # The working directory may be gone.
            if Path(self._given).absolute() == self.folder:
                return self._given
        return str(self.folder)

    @property
    def resume_command(self) -> Command:
        """The command that lifts a hold on this campaign."""
        return Command("resume", self.shown, reason=...)

    @contextmanager
    def journal(self, write: bool = False, resuming: bool = False) -> Iterator[Journal]:
        """Opens one transaction on the event log, for a `with` block.

        After a write, the new events are added to the backup copy of the events. A database that
        may lack events takes no new ones, except from `resume`: they would take the places of the
        missing ones.
        """
        if not self._checked:
            if not self.database.path.exists():
                raise self.missing_events() or Refusal(
                    f"Nothing is recorded in {self.shown} yet.",
                    Remedy("To start", Command("step", self.shown)),
                )
            self.database.check()
            self._checked = True
        with self.database.transaction(write) as connection:
            journal = Journal(connection, self.actor)
            if write and not resuming and (refusal := self._missing_events(journal)):
                raise refusal
            yield journal
        if write:
            self.copy_events()

    def copy_events(self) -> None:
        """Appends the database's new events to the backup copy of the events.

        That must be done before anything is sent to the lab.
        """
        self.event_copy.match_permissions(self.database.path)
        with self.journal() as journal:
            if not self.event_copy.lags(journal):
                return
        with self.database.transaction(write=True) as connection:
            self.event_copy.extend(Journal(connection, self.actor), self.database.path)

    def incomplete(self) -> str:
        """The message that says why the database may lack events. Empty if it has them all."""
        return str(self.missing_events() or "")

    def missing_events(self) -> Refusal | None:
        """The refusal that holds the campaign if its database may lack events, or else None."""
        if self.database.path.exists():
            with self.journal() as journal:
                return self._missing_events(journal)
        if self.event_copy.extent() == CopyExtent() or self.view()[0].lab.is_virtual:
            return None
        if self.database.path.exists():  # Another process has just created it.
            return self.missing_events()
        return self._on_hold(
            f"campaign.db is missing, and {EVENT_COPY} has its events. A new campaign needs a "
            "new folder.",
            "To rebuild the database",
        )

    def is_unsealed_copy(self) -> bool:
        """Whether the campaign uses an instrument and this folder is a copy, which may not send."""
        with self.journal() as journal:
            return self._is_unsealed_copy(journal)

    def _is_unsealed_copy(self, journal: Journal) -> bool:
        """The same as `is_unsealed_copy`, within a transaction that is already open."""
        seals = list(journal.facts(Seal, journal.head()[0]))
        if not seals or Seals(self.folder).may_send(seals):
            return False
        return self.recorded_spec(journal).uses_an_instrument

    def _missing_events(self, journal: Journal) -> Refusal | None:
        """The refusal of the hold if this journal may lack events, and otherwise None."""
        if not self.event_copy.is_within(journal):
            return self._on_hold(*describe_gap(journal, self.event_copy))
        if self._is_unsealed_copy(journal):
            return self._on_hold(
                "This folder is a copy, or another copy has taken over, so the instrument may "
                "have made samples that it does not know of. Only one copy may send.",
                "To go on here, and stop the other",
            )
        return None

    def _on_hold(self, cause: str, remedy: str) -> Refusal:
        """The refusal that says the campaign is on hold because of `cause`.

        `remedy` is the text that is shown before the `resume` command.
        """
        return Refusal(
            f"The campaign is on hold. {cause}",
            Remedy(remedy, self.resume_command),
            consequence="Nothing is recorded or sent, and results wait in the inbox or at the lab.",
        )

    def ledger(self) -> Ledger:
        """The ledger of all recorded events. Calls share it, so it must not be changed."""
        if not self.database.path.exists():
            if self._known:
                raise Refusal(
                    f"{self.shown} has lost its campaign.db.",
                    Remedy("Put it back, or rebuild it", self.resume_command),
                )
            return Ledger()
        with self.journal() as journal:
            known, head = self._known, journal.head()[1]
            if not known or known.hash != head:
                known = self._known = Snapshot(self.own_ledger(journal), head)
            return known.ledger

    def own_ledger(self, journal: Journal) -> Ledger:
        """A ledger of the events in this transaction, which the caller may change."""
        return journal.ledger(known=self._known)

    def view(self) -> tuple[Spec, Ledger, str]:
        """The spec in force, the ledger, and why campaign.toml is refused (empty if it is not).

        An acceptable edit of campaign.toml counts although it is not recorded yet. Nothing is
        written.
        """
        ledger = copy(self.ledger())
        edit, spec_fault = self._edit(ledger)
        if edit:
            if ledger.specs and (asked := requests(spec_of(ledger), parse_spec(edit.text), ledger)):
                ledger = ledger.copy()
                ledger.add(asked)
            version = edit.version
            version.event = ledger.head + 1
            ledger.specs = [*ledger.specs, version]
        ledger.notices = ledger.notices | {Topic.SPEC: spec_fault}
        return spec_of(ledger), ledger, spec_fault

    def adopt_spec(self) -> str:
        """Records an edit of campaign.toml, and returns why it is refused, or else an empty string.

        It creates the database if there is none. So a campaign on a simulated or table lab starts
        again if its database is deleted.
        """
        while True:
            ledger = self.ledger()
            edit, spec_fault = self._edit(ledger)
            if not edit and spec_fault == ledger.notices.get(Topic.SPEC, ""):
                return spec_fault
            if self.missing_events():
                return spec_fault
            if not self.database.path.exists():
                self._create_database()
            if edit:
                self._create_new_folders(parse_spec(edit.text), ledger)
            with self.journal(write=True) as journal:
                if journal.head()[0] == ledger.head:
                    if edit:
                        _record_edit(journal, ledger, edit)
                    record_notice(journal, ledger, Topic.SPEC, spec_fault)
                    return spec_fault

    def problem(self, version: SpecVersion, files: dict[str, bytes] | None = None) -> "Problem":
        """The design space and prior knowledge of one version of the spec.

        It is built from the stored copies of the spec's files, unless `files` gives their bytes.
        """
        return self._built(version, files)[0]

    def _built(
        self, version: SpecVersion, files: dict[str, bytes] | None
    ) -> tuple["Problem", Schemas]:
        """The `Problem` of one version of the spec, and the schemas that its tables were read by.

        The last result is cached.
        """
        # SciPy comes with this import, and `status` does without.
        from alloyloop.adapters.problems import build_problem

        key = (version.text, version.files)
        if not self._problem or self._problem[0] != key:
            if files is None:
                with self.journal() as journal:
                    files = {role: journal.file(name) for role, name in version.files.items()}
            spec, schemas = parse_spec(version.text), Schemas(version.schemas)
            self._problem = key, build_problem(spec, files, bool(version.event), schemas), schemas
        return self._problem[1:]

    def current_problem(self) -> tuple["Problem", Ledger]:
        """The problem of campaign.toml as it stands, and the ledger. Writes nothing.

        It is refused if campaign.toml is.
        """
        spec, ledger, spec_fault = self.view()
        if spec_fault:
            raise Refusal(spec_fault)
        return self.problem(ledger.specs[-1], read_named_files(spec, self.folder)), ledger

    def recorded_spec(self, journal: Journal) -> Spec:
        """The last accepted spec, without loading the ledger."""
        *_, version = journal.facts(SpecVersion, journal.head()[0])
        return parse_spec(version.text)

    def set_notice(self, topic: Topic, message: str) -> None:
        """Records `message` as the current problem on `topic`, unless it is that already.

        The caller holds the lock.
        """
        if message != (ledger := self.ledger()).notices.get(topic, ""):
            with self.journal(write=True) as journal:
                record_notice(journal, ledger, topic, message)

    @property
    def attachments(self) -> AttachmentStore:
        """The store that keeps the bytes of the campaign's attachments."""
        return AttachmentStore(self.folder, self.database.path)

    def output(self, path: str | Path) -> Path:
        """Returns `path` for writing to. Refuses one of the campaign's own files or folders.

        These include the inbox, and existing files in the outbox.
        """
        spec, target = self.view()[0], Path(path).resolve()
        reserved = [
            SPEC_FILE,
            self.database.path,
            EVENT_COPY,
            ATTACHMENTS,
            SEALS,
            ".refused",
            RETURNED,
            spec.lab.inbox,
            spec.lab.path,
            *named_files(spec).values(),
        ]
        sheet = target.parent == (self.folder / spec.lab.outbox).resolve() and target.exists()
        if sheet or any(
            target.is_relative_to((self.folder / name).resolve()) for name in reserved if name
        ):
            raise Refusal(f"{path} belongs to the campaign. Write somewhere else.")
        return Path(path)

    def backup(self, output: str | Path | None) -> Path:
        """Copies the database and the attachments, and returns the path of the database's copy.

        `output` is a new file or a folder. By default it is the campaign's folder `backups`.
        """
        with self.journal() as journal:
            number, head = journal.head()
        # With the hash, campaigns can share a folder of backups.
        name = f"campaign-event-{number:06}-{head[:8]}.db"
        target = Path(output or self.folder / "backups")
        if target.is_dir() or not output or str(output).endswith(("/", os.sep)):
            target /= name
        elif target.exists():
            raise Refusal(f"{target} already exists. A backup never overwrites a file.")
        check_not_named_as_document(target, "an SQLite database")
        self.output(target).parent.mkdir(parents=True, exist_ok=True)
        self.database.copy_to(target)
        # The copy has no attachment that the ledger lacks, since that is read afterwards.
        kept = self.ledger().every_attachment()
        store = AttachmentStore(target.parent, self.database.path)
        if lost := [
            attachment
            for attachment in self.attachments.copy_to(store, kept)
            if not attachment.withdrawn
        ]:
            refusal = self.attachments.refusal(lost)
            raise Refusal(
                f"{target} is written, but some attachments were not copied.\n{refusal.headline}",
                *refusal.remedies,
            )
        return target

    def _create_database(self) -> None:
        """Creates campaign.db, unless another process has just done so."""
        with self.lock:
            if not self.database.path.exists():
                if self.event_copy.path.exists():  # A simulated campaign starts again.
                    self.event_copy.set_aside()
                self.database.create()

    def _create_new_folders(self, spec: Spec, ledger: Ledger) -> None:
        """Creates the inbox and outboxes that this spec is the first to name.

        Later, a missing folder may be a share that is not mounted.
        """
        old = {spec_of(ledger).lab.inbox, spec_of(ledger).lab.outbox} if ledger.specs else set()
        labs = [spec.lab, *(test.lab_beside(spec.lab) for test in spec.tests)]
        for name in {spec.lab.inbox, *(lab.outbox for lab in labs if lab.kind == "folder")} - old:
            with suppress(OSError):  # It then shows as a problem.
                (self.folder / name).mkdir(parents=True, exist_ok=True)

    def _edit(self, ledger: Ledger) -> tuple[Edit | None, str]:
        """The unrecorded edit of campaign.toml or None, and why the file is refused (empty if not).

        The refusal of a campaign's first spec is raised.
        """
        try:
            text = without_secrets(read_spec_text(self.folder))
            spec = parse_spec(text)
            edit = Edit(text, read_named_files(spec, self.folder))
            if ledger.specs:
                old = parse_spec(without_secrets(ledger.specs[-1].text))
                if not differences(old, spec) and edit.version.files == ledger.specs[-1].files:
                    return None, ""
                with at(SPEC_FILE):
                    check_amendment(old, spec, ledger)
            with at(SPEC_FILE):
                check_new_settings(spec_of(ledger) if ledger.specs else None, spec)
                open_lab(spec, self.folder)
                for test in spec.tests:
                    open_test_lab(spec, self.folder, test)
            stored = ledger.specs[-1].schemas if ledger.specs else {}
            schemas = self._built(replace(edit, schemas=stored).version, edit.files)[1]
            if (bases := schemas.changed_bases()) and old.space.unit != spec.space.unit:
                raise Refusal(
                    f"the pool or an earlier table was read in {bases[0]}, and "
                    "space.unit would make its rows other alloys. Give its unit, as in "
                    f'[columns] unit = "{bases[0]}".',
                    place=Place(SPEC_FILE),
                )
        except Refusal as refusal:
            if not ledger.specs:
                raise
            return None, f"{refusal}\nResults are still collected, but nothing is proposed."
        return replace(edit, schemas=schemas.used), ""


def _login_name() -> str:
    """The name of the user who runs this process, or their number if they have no name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # A container's or a service's user may have no name.
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"


def spec_of(ledger: Ledger) -> Spec:
    """The last spec that the ledger has accepted."""
    return parse_spec(ledger.specs[-1].text)


def record_notice(journal: Journal, ledger: Ledger, topic: Topic, message: str) -> None:
    """Records `message` as the current problem on `topic`, unless it is that already.

    An empty message records that the problem is solved. So a fault that lasts for weeks is recorded
    once.
    """
    if message != ledger.notices.get(topic, ""):
        kind = EventKind.PROBLEM if message else EventKind.PROBLEM_SOLVED
        journal.append(kind, message or f"{topic}: in order again", [Notice(topic, message)])


def _record_edit(journal: Journal, ledger: Ledger, edit: Edit) -> None:
    """Records a new version of the spec, with its files and what it changes for pending samples."""
    for content in edit.files.values():
        journal.keep(content)
    version, spec = edit.version, parse_spec(edit.text)
    if not ledger.specs:
        journal.append(
            EventKind.CAMPAIGN_CREATED, f"{spec.name}, on a {spec.lab.kind} lab", [version]
        )
        return
    changed = differences(parse_spec(without_secrets(ledger.specs[-1].text)), spec)
    stored = ledger.specs[-1].files
    changed += [
        f"the {role} file" for role, key in version.files.items() if stored.get(role) != key
    ]
    facts = [version, *requests(spec_of(ledger), spec, ledger)]
    journal.append(EventKind.SPEC_CHANGED, f"changed {', '.join(changed)}", facts)
