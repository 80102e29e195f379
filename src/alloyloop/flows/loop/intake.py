"""Taking a result file in. It is taken whole or not at all, unless bad rows are to be skipped."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from alloyloop.adapters.attachments import MAX_ATTACHMENT_BYTES
from alloyloop.adapters.files import MAX_BYTES, NotATable, read_bytes
from alloyloop.adapters.inbox import is_cut_off, is_document
from alloyloop.adapters.instruments import UNREAD
from alloyloop.adapters.tables import nimo
from alloyloop.adapters.tables.campaign_tables import campaign_tables, names_a_result, rules_digest
from alloyloop.adapters.tables.cells import Table, noting_encoding
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import id_columns, named_ids
from alloyloop.adapters.tables.rows import NoResults, read_results, read_rows
from alloyloop.adapters.tables.schema import Schema
from alloyloop.adapters.tables.stored_schemas import Schemas, check_units_of_variables
from alloyloop.adapters.tables.typed import read
from alloyloop.advice import ANY_FOLDER, Command, Place, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import (
    CUT_OFF,
    IMPORTED,
    Attachment,
    Fact,
    Intake,
    Retirement,
    Retraction,
    Sample,
)
from alloyloop.domain.record.ids import id_key, id_parts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.pending_events import FileKept
from alloyloop.domain.record.recovery import of_lost_batches
from alloyloop.domain.record.states import EventKind, IntakeOutcome, Topic
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.matching import NeverWentOut
from alloyloop.domain.results.merge import CutOff, Merge, ResultsImported, merge
from alloyloop.domain.results.rows import Row
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, fold, listed
from alloyloop.domain.views.event_words import summary_of
from alloyloop.domain.views.import_counts import retracted_in_words
from alloyloop.domain.views.melt_stock import melt_remarks
from alloyloop.domain.views.sheet import derived_headers
from alloyloop.flows import recording
from alloyloop.flows.hold import Hold
from alloyloop.flows.loop.sample_files import SampleFile, SampleFiles, reading_rules
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import Journal, digest

_TOO_EARLY = "too early"
"""The `rules` of a refused file that was in the inbox before its samples had gone out."""
_SKIPPING = Remedy(
    "To take the other rows without these",
    Command("import", ANY_FOLDER, "FILE", skip_bad_rows=True),
)


@dataclass(frozen=True)
class IncomingFile:
    """A file that was handed in, through the inbox, `import` or `tell`."""

    name: str
    content: bytes | None
    fault: Refusal | None = None
    """Why the file could not be read, if it has no content."""
    in_inbox: bool = False
    """Whether it came through the inbox, which does not say which campaign it is meant for."""
    place: str = ""
    """Its path, as far as that may name a sample. Empty for rows that were never a file."""
    sample: str = ""
    """The sample that a person says it is about."""
    path: Path | None = None
    """Where it was read from. None for rows that were never a file."""

    @classmethod
    def read(
        cls, path: Path, name: str, in_inbox: bool = False, sample: str = ""
    ) -> "IncomingFile":
        """The file at `path`, under this name. If it cannot be read, the result has a `fault`."""
        place = name.removeprefix("inbox/") if in_inbox else f"{path.absolute().parent.name}/{name}"
        try:
            content = read_bytes(
                path, name, MAX_ATTACHMENT_BYTES if is_document(name) else MAX_BYTES
            )
            return cls(name, content, None, in_inbox, place, sample, path)
        except Refusal as refusal:
            return cls(name, None, refusal, in_inbox)

    @cached_property
    def key(self) -> str | None:
        """The hash of the file's bytes. None if it could not be read."""
        return None if self.content is None else digest(self.content)


@dataclass(frozen=True)
class AcceptedFile:
    """A file that was taken in."""

    event: ResultsImported | FileKept
    number: int | None
    """The number of its event. None if the record had all of it already."""
    summary: str


@dataclass(frozen=True)
class RefusedFile:
    """A file that was refused."""

    refusal: Refusal
    stored: Refusal
    """What the record keeps of the refusal. For a file that is no table, it quotes no cell."""
    intake: Intake
    unissued: list[str]
    """The ids with this campaign's prefix that the file names, and that the record lacks."""


Verdict = AcceptedFile | RefusedFile | None
"""What became of a file. None if the inbox skips it, as no table or as another campaign's."""


@dataclass(frozen=True)
class ReadTable:
    """One sheet of a file: its cells, how its columns were read, its rows and what they add."""

    table: Table
    schema: Schema
    rows: list[Row]
    merged: Merge


class OthersResults(Refusal):
    """The refusal of a table in which every row is about another campaign's samples."""


class _HasBadRows(Refusal):
    """Ends a reading that found bad rows, so that the ledger forgets what it added."""

    def __init__(self, has_good_rows: bool) -> None:
        super().__init__("Some rows cannot be taken.")
        self.has_good_rows = has_good_rows


class FileIntake:
    """Takes files in, one after another, within one transaction and on one ledger."""

    def __init__(
        self, workspace: Workspace, journal: Journal | None, spec: Spec, ledger: Ledger, hold: Hold
    ) -> None:
        self._journal, self._spec, self._ledger, self._hold = journal, spec, ledger, hold
        self._store, self._folder = workspace.attachments, workspace.shown
        self._sample_files = SampleFiles(spec, ledger, hold.foreign)
        self._rules, self._raw_rules = rules_digest(spec), reading_rules(spec)
        self._parsed: dict[str | None, list[Table]] = {}
        """The tables of the file in hand, by its hash, between their two uses."""
        self._refusals = last_refusals(ledger)
        self._too_early = {i.key: i for i in ledger.intakes if i.rules == _TOO_EARLY}
        self._unissued: list[str] = []
        self._sample_file: SampleFile | None = None
        """The file in hand as a file about one sample. None if its rows name their own samples."""
        self._is_stray = False
        self._schemas = Schemas()
        self.keeps_rows = False
        """Whether the tables that `read` returns have their rows, as a preview needs."""

    def take(
        self,
        incoming: IncomingFile,
        supersede: bool = False,
        reason: str = "",
        skip_bad_rows: bool = False,
    ) -> Verdict:
        """Reads a file, and records it if it is accepted. `record_refusal` records a refusal."""
        original = incoming
        try:
            incoming, sample_file = self.as_table(original)
            if sample_file and not sample_file.table:
                return self._attach(original, sample_file, reason)
            tables, unread, left_out = self.read(incoming, supersede, skip_bad_rows)
        except Refusal as refusal:
            return self._refused(original, refusal)
        merged = Merge.of([sheet.merged for sheet in tables])
        attachments = self._attachments(original, sample_file) if sample_file else []
        event = ResultsImported(
            merged.facts,
            samples=list(dict.fromkeys(merged.matched.values())),
            file=incoming.name,
            merged=merged,
            unread=_unread(self._spec, tables, unread),
            skipped_rows=left_out,
            spec_is_refused=bool(self._ledger.notices.get(Topic.SPEC)),
            remark_on_encoding=tables[0].table.remark_on_encoding,
            batches_from_cut_off_row=_batches_from_cut_off_row(self._ledger, merged.facts),
            remarks=[
                *(sample_file.remarks if sample_file else ()),
                *melt_remarks(self._spec, self._ledger, merged.facts, self._folder),
            ],
        )
        del tables  # Their rows take as much memory as the event that is written next.
        known, number = self._ledger.accepted.get(incoming.key or "", []), None
        if self._journal and (
            merged.facts or attachments or all(earlier.rules != self._rules for earlier in known)
        ):
            content = incoming.content or b""
            kept, causes = self._journal.keep(content), "\n".join(left_out.causes())
            intake = Intake(incoming.name, kept, IntakeOutcome.ACCEPTED, causes, self._rules)
            intake.schemas = self._schemas.used
            event = replace(event, facts=[*merged.facts, intake, *attachments])
            number = recording.record(self._journal, self._spec, event, reason)
            self._ledger.add([intake, *attachments])
            if not content.endswith((b"\n", b"\r")):
                self._unended.setdefault(len(content), set()).add(digest(content))
        return AcceptedFile(event, number, summary_of(self._spec, event))

    def as_table(self, incoming: IncomingFile) -> tuple[IncomingFile, SampleFile | None]:
        """The file to parse as a table, and its `SampleFile`, or None if its rows name samples.

        For an instrument's own file, the content is replaced by a CSV table of the results in it.
        """
        self._unissued, self._is_stray, self._parsed, self._sample_file = [], False, {}, None
        if incoming.content is None:
            raise incoming.fault or Refusal("it could not be read.", place=Place(incoming.name))
        if incoming.in_inbox and incoming.key in self._too_early:
            raise NeverWentOut(
                "it was in the inbox before its samples had gone out to the lab.",
                Remedy("If these are their results all the same, use `import`."),
                place=Place(incoming.name),
            )
        # A file that the record holds as a table stays one.
        if not incoming.place or (incoming.key in self._ledger.accepted and not incoming.sample):
            return incoming, None

        def tables() -> list[Table]:
            self._parsed[incoming.key] = self._tables(incoming)
            return self._parsed[incoming.key]

        sample_file = self._sample_file = self._sample_files.of(
            incoming.name, incoming.content, incoming.place, incoming.sample, tables
        )
        if incoming.sample and not sample_file:
            raise Refusal(
                "its rows name their own samples or alloys. Leave out --sample.",
                place=Place(incoming.name),
            )
        return replace(
            incoming, content=sample_file.table
        ) if sample_file and sample_file.table else incoming, sample_file

    def _tables(self, incoming: IncomingFile) -> list[Table]:
        """The tables in a file, one for each sheet."""
        known = self._parsed.pop(incoming.key, None)
        tables = known or campaign_tables(
            incoming.content or b"", incoming.name, self._spec, self._ledger
        )
        self._is_stray = not any(names_a_result(self._spec, table.header) for table in tables)
        return tables

    def _attach(self, incoming: IncomingFile, sample_file: SampleFile, reason: str) -> AcceptedFile:
        """Records a file that has no results as an attachment of its sample.

        It raises `NotATable` if the sample is unknown, or its id is retired or in use elsewhere.
        """
        subject, hold = sample_file.subjects[0], self._hold
        is_in_doubt = id_key(subject) in (
            *hold.sightings,
            *(hold.foreign if incoming.in_inbox else ()),
        )
        if is_in_doubt or self._ledger.is_retired(subject) or not self._samples_of(subject):
            raise NotATable(
                f"{subject} is not known to be a sample of this campaign.",
                place=Place(incoming.name),
            )
        attachments = self._attachments(incoming, sample_file) if self._journal else []
        samples = [sample for name in sample_file.subjects for sample in self._samples_of(name)]
        kind = "" if sample_file.kind == UNREAD else sample_file.kind
        event, number = (
            FileKept(attachments, samples, incoming.name, subject, kind, sample_file.remarks),
            None,
        )
        if self._journal and attachments:
            number = recording.record(self._journal, self._spec, event, reason)
            self._ledger.add(attachments)
        return AcceptedFile(event, number, summary_of(self._spec, event))

    def _samples_of(self, subject: str) -> list[str]:
        """A list with the id of this sample, or of this melt's first coupon. Empty if unknown."""
        if subject in self._ledger.records:
            return [subject]
        return [record.id for record in self._ledger.coupons_of(subject)[:1]]

    def _attachments(self, incoming: IncomingFile, sample_file: SampleFile) -> list[Attachment]:
        """Stores the file's bytes, and returns a new `Attachment` for each sample that lacks it."""
        content, key = incoming.content or b"", incoming.key or ""
        rules = "" if is_document(incoming.name) else self._raw_rules
        attachments = [
            Attachment(
                sample,
                incoming.name,
                key,
                len(content),
                sample_file.kind,
                [*sample_file.remarks],
                sample_file.specimen,
                rules,
                methods={**sample_file.methods},
            )
            for subject in sample_file.subjects
            for sample in self._samples_of(subject)
        ]
        if attachments:
            self._store.keep(attachments[0], content)
        known = [replace(attachment, event=0) for attachment in self._ledger.attached_with(key)]
        return [attachment for attachment in attachments if attachment not in known]

    def record_refusal(self, refused: RefusedFile) -> None:
        """Records the name, size and hash of a refused file, unless that refusal is on record.

        An unknown id that the file names is retired. During a hold, `resume` does that.
        """
        if not self._journal:
            return
        intake = refused.intake
        facts: list[Fact] = [
            Retirement(name)
            for name in refused.unissued
            if not self._hold and self._ledger.is_free(name)
        ]
        if facts or self._refusals.get((intake.name, intake.key)) != intake.message:
            summary = refused.stored.first_line
            self._journal.append(EventKind.FILE_REFUSED, summary, [intake, *facts])
            self._ledger.add([intake, *facts])

    def read(
        self, incoming: IncomingFile, supersede: bool, skip_bad_rows: bool = False
    ) -> tuple[list[ReadTable], list[str], BadRows]:
        """Adds a file's samples and values to the ledger in memory, but not to the database.

        Returns the sheets that were read, the names of those that hold no results, and the rows
        that were left out.
        """
        # Only `supersede` lets a newer version of alloyloop read a recorded file in its own way.
        self._schemas = Schemas({} if supersede else self._ledger.schemas_of(incoming.key))
        tables = [self._vetted(table, incoming.in_inbox) for table in self._tables(incoming)]
        left_out = BadRows()
        # A bad row may have made a sample that others joined, so the rest are read afresh.
        while True:
            bad, rest = BadRows(), [_without(table, left_out) for table in tables]
            try:
                with self._ledger.all_or_nothing():
                    return *self._read_tables(rest, incoming, supersede, bad), left_out
            except _HasBadRows as attempt:
                left_out.faults |= bad.faults
                if not (skip_bad_rows and attempt.has_good_rows):
                    refusal = left_out.refusal()
                    if attempt.has_good_rows:
                        refusal.add_remedy(_SKIPPING)
                    with noting_encoding(tables[0]):
                        raise refusal from None

    def _read_tables(
        self, tables: list[Table], incoming: IncomingFile, supersede: bool, bad: BadRows
    ) -> tuple[list[ReadTable], list[str]]:
        """Merges the tables into the ledger, and returns those read and the other sheets' names."""
        sheets, unread, refusals = [], list(tables[0].other_sheets), []
        for table in tables:
            try:
                with noting_encoding(table):
                    sheets.append(self._read_table(table, incoming, supersede, bad))
            except (NoResults, OthersResults) as refusal:
                refusals.append(refusal)
                unread.append(table.sheet)
        if bad.faults:
            places = {
                (sheet.table.sheet, number) for sheet in sheets for number in sheet.merged.matched
            }
            raise _HasBadRows(bool(places - bad.faults.keys()))
        if not sheets:
            raise max(refusals, key=lambda refusal: isinstance(refusal, OthersResults))
        whole = Merge.of([sheet.merged for sheet in sheets])
        if supersede and whole.retracted_again and not whole.facts:
            correct = Command("correct", ANY_FOLDER, *whole.retracted_again[0], reason=...)
            raise Refusal(
                "it differs from the record only in values that a person has corrected "
                f"({retracted_in_words(whole)}), and no file undoes a correction.",
                Remedy("If the file is right", correct),
                place=Place(incoming.name),
            )
        if self._hold and any(
            isinstance(f, Sample) for sheet in sheets for f in sheet.merged.facts
        ):
            raise Refusal(
                "it would add samples, and the campaign is on hold.",
                Remedy("It can be read after", self._hold.resume),
                place=Place(incoming.name),
            )
        return sheets, unread

    def _vetted(self, table: Table, in_inbox: bool) -> Table:
        """The table without the rows of other campaigns that share the inbox.

        It refuses ids that seem to be from a lost batch, or that another campaign has too.
        """
        hold, ledger, names = self._hold, self._ledger, named_ids(table, self._spec.columns)
        theirs = {name for name in names if id_key(name) in hold.foreign} if in_inbox else set()
        prefix = ledger.prefix(self._spec)
        unknown = {name: id_parts(name) for name in names if not ledger.named(name)}
        unknown = {n: p for n, p in unknown.items() if p and p.prefix == prefix and n not in theirs}
        self._unissued += [id_key(name).upper() for name in unknown]
        doubtful = [name for name in names if id_key(name) in hold.sightings]
        if in_inbox:
            doubtful += of_lost_batches(ledger, unknown)
        if doubtful:
            raise Refusal(
                f"campaign.db has no record that {listed(set(doubtful))} went out.",
                Remedy("Fix the id if it is a typing mistake."),
                Remedy("If the record has lost that batch", hold.resume),
                place=Place(table.name),
            )
        if both := [name for name in theirs if ledger.named(name)]:
            raise Refusal(
                f"another campaign that reads this inbox has {listed(both)} too.",
                Remedy("Use `import` with the campaign that the file is about."),
                place=Place(table.name),
            )
        if not theirs:
            return table
        columns = id_columns(table, self._spec.columns)
        rows = [
            row for row in table.rows if not any(cell_text(row[1][c]) in theirs for c in columns)
        ]
        return replace(table, rows=rows)

    def _read_table(
        self, table: Table, incoming: IncomingFile, supersede: bool, bad: BadRows
    ) -> ReadTable:
        """Reads one table's rows, and merges them into the ledger. Bad rows are noted in `bad`."""
        spec, ledger = self._spec, self._ledger
        if not (table.rows or table.faults) and self._hold.foreign:
            raise OthersResults("no row is about this campaign.", place=Place(table.name))
        if (
            table.rows
            and fold(table.header[0]) == "actions"
            and not (schema := self._schemas.of(table, Hints.of(spec))).properties
        ):
            rows = read_rows(read(table, schema), spec)
            return ReadTable(table, schema, rows, nimo.adopted_proposals(spec, ledger, rows))
        schema, rows = read_results(table, spec, bad=bad, schemas=self._schemas)
        check_units_of_variables(table, schema, (intake.schemas for intake in ledger.intakes))
        # A workbook that is cut off is never accepted, so only text can continue a recorded file.
        cut_off = self._cut_off(incoming.content or b"") if table.separator else None
        source = Source(table.name, incoming.key, table.sheet, table.has_means, self._rules)
        if self._sample_file:
            source = replace(source, methods=self._sample_file.methods)
            cut_off = CutOff(self._sample_file.unfinished)
        merged = merge(spec, ledger, rows, source, supersede, cut_off, bad, not self.keeps_rows)
        return ReadTable(table, schema, rows, merged)

    def _remedy_for(self, incoming: IncomingFile, remedy: Remedy) -> Remedy:
        """The remedy with the real paths in its command, or in the words of `tell` for its rows."""
        if not remedy.command or remedy.command.name != "import":
            return remedy.for_folder(self._folder)
        options = remedy.command.options
        if not incoming.path:
            needed = ("a reason" if name == "reason" else f"{name}=True" for name in options)
            return Remedy(f"{remedy.text}, call tell() again with {' and '.join(needed)}.")
        path = Path(self._folder, incoming.name) if incoming.in_inbox else incoming.path
        return Remedy(remedy.text, Command("import", self._folder, str(path), **options))

    def _refused(self, incoming: IncomingFile, refusal: Refusal) -> RefusedFile | None:
        """The verdict on a file that could not be taken. None if the inbox just skips it."""
        if incoming.in_inbox and isinstance(refusal, NotATable | OthersResults):
            return None
        rules = _TOO_EARLY if incoming.in_inbox and isinstance(refusal, NeverWentOut) else ""
        stored = refusal = refusal.with_consequence("Nothing from this file was recorded.")
        refusal.change_remedies(partial(self._remedy_for, incoming))
        if self._is_stray:
            # A refusal quotes cells, and those of a file that strayed in here may be secrets.
            stored = Refusal("it is not a table of results.", place=Place(incoming.name))
        size = len(incoming.content or b"")
        intake = Intake(
            incoming.name, None, IntakeOutcome.REFUSED, str(stored), rules, incoming.key or "", size
        )
        return RefusedFile(refusal, stored, intake, self._unissued)

    @cached_property
    def _unended(self) -> dict[int, set[str]]:
        """By size in bytes, the hashes of the accepted files that do not end with a line break."""
        by_size: dict[int, set[str]] = {}
        for key, size in self._journal.unended_files().items() if self._journal else ():
            if key in self._ledger.accepted:
                by_size.setdefault(size, set()).add(key)
        return by_size

    def _starts_of(self, content: bytes) -> Iterator[tuple[str, bytes]]:
        """Yields the hash and bytes of each accepted file that is `content` cut off in a row."""
        running, done = hashlib.sha256(), 0
        for size in sorted(size for size in self._unended if size < len(content)):
            running.update(content[done:size])
            key, done = running.hexdigest(), size
            if key in self._unended[size] and is_cut_off(content[:size], content):
                yield key, content[:size]

    def _cut_off(self, content: bytes) -> CutOff:
        """The values and samples from half-written last rows of earlier versions of this file."""
        cut_off, ledger = CutOff(), self._ledger
        for key, start in self._starts_of(content):
            first = ledger.accepted[key][0]
            last = key, "", campaign_tables(start, first.name, self._spec)[0].rows[-1][0]
            cut_off.values += [value for value in ledger.live() if value.origin == last]
            created = [r for r in ledger.batch(IMPORTED) if r.sample.event == first.event]
            for record in created[-1:]:
                if all(m.origin == last for same in record.values.values() for m in same):
                    cut_off.samples.add(record.id)
        return cut_off


def last_refusals(ledger: Ledger) -> dict[tuple[str, str | None], str]:
    """By a file's name and hash, why it was last refused, or "" if it was taken since."""
    return {
        (intake.name, intake.key): intake.message if intake.outcome == IntakeOutcome.REFUSED else ""
        for intake in ledger.intakes
    }


def _without(table: Table, left_out: BadRows) -> Table:
    """The table without the rows that are left out."""
    gone = {number for sheet, number in left_out.faults if sheet == table.sheet}
    faults = {number: fault for number, fault in table.faults.items() if number not in gone}
    return replace(table, rows=[row for row in table.rows if row[0] not in gone], faults=faults)


def _batches_from_cut_off_row(ledger: Ledger, facts: list[Fact]) -> list[int]:
    """The numbers of the batches proposed since a half-written row that these facts retract."""
    if not any(isinstance(fact, Retraction) and fact.cause == CUT_OFF for fact in facts):
        return []
    gone = (ledger.measurements[f.measurement] for f in facts if isinstance(f, Retraction))
    since = min(value.event for value in gone)
    return list(dict.fromkeys(p.batch for p in ledger.proposals if p.event > since))


def _unread(spec: Spec, tables: list[ReadTable], sheets: list[str]) -> list[str]:
    """The names, for a message, of what a file holds that the models do not learn from.

    They are the unread `sheets`, and the columns of `tables` that are only stored.
    """
    titles, derived = [f'the sheet "{name}"' for name in sheets], derived_headers(spec)
    for sheet in tables:
        conditions = {c.column for reading in sheet.schema.properties for c in reading.where}
        for column in (column for column in sheet.schema.kept if column not in conditions):
            if column >= len(sheet.table.header):
                titles.append(sheet.schema.columns[column].header)  # The table only implies it.
            elif (title := sheet.table.header[column]) and title not in derived:
                titles.append(title)
            elif not title and any(cells[column] != "" for _, cells in sheet.table.rows):
                titles.append(f"column {column + 1}")
    return list(dict.fromkeys(titles))
