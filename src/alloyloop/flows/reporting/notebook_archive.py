"""The whole campaign as an .eln file: one entry for the campaign, and one for each sample.

eLabFTW takes the campaign as an experiment, and the samples as resources. A library's point gets an
entry only if it has files or notes. Withdrawn result files are included. NAME.values.csv holds what
was read from the instrument's file NAME.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from alloyloop.adapters.crate import Crate, EntryField, Node, entry_link, kept_name, new_crate
from alloyloop.adapters.figures.page import rendered
from alloyloop.adapters.output_names import safe_name
from alloyloop.adapters.redaction import for_others
from alloyloop.adapters.spec_file import SPEC_FILE, named_files, parse_spec, read_named_files
from alloyloop.adapters.tables.write import csv_bytes
from alloyloop.advice import Command, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.record.facts import Attachment, Note
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.states import IntakeOutcome
from alloyloop.domain.text import caveated, counted
from alloyloop.domain.views.amounts import all_amounts
from alloyloop.domain.views.export import measurements, replicate_table, sample_table
from alloyloop.domain.views.funnel import order_table
from alloyloop.domain.views.prediction_table import prediction_table
from alloyloop.flows.attachments import check_attachments
from alloyloop.flows.reporting.insights import Findings, findings
from alloyloop.flows.reporting.publication import METHODS_FILE, methods_text
from alloyloop.flows.reporting.report import REPORT_FILE, page_table, report_contents
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import LoggedEvent

_CAMPAIGN = "campaign"
_ATTEMPTS = 3
_EVENT_COLUMNS = ("number", "at", "actor", "kind", "summary", "reason", "hash")
_VALUE_COLUMNS = ("property", "value", "unit", "specimen", "conditions", "method", "source", "row")
_LICENCE = "No licence is stated. Ask the lab that made this record."


@reproducibly()
def write_archive(workspace: Workspace, target: Path) -> None:
    """Writes the whole campaign to an .eln file.

    Everything in it is as of one event. If a running campaign records more meanwhile, the contents
    are gathered again.
    """
    check_attachments(workspace, workspace.view()[1])
    for _ in range(_ATTEMPTS):
        with workspace.journal() as journal:
            events = {entry.number: entry for entry in journal.entries()}
        archive = _Archive(workspace, findings(workspace), events)
        report = archive.report()
        with workspace.journal() as journal:
            if journal.head()[0] == max(events, default=0):
                break
    else:
        raise Refusal("New events kept coming during the export. Try again in a quiet moment.")
    if not events:
        start = Remedy("To start the campaign", Command("step", workspace.shown))
        raise Refusal(f"Nothing is recorded in {workspace.shown} yet.", start)
    archive.write(target, report)


class _Archive:
    """The contents of an .eln file, as of one event."""

    def __init__(
        self, workspace: Workspace, learnt: Findings, events: dict[int, LoggedEvent]
    ) -> None:
        self.workspace, self.learnt, self.events = workspace, learnt, events
        self.spec, self.ledger = learnt.models.spec, learnt.ledger
        self.attached: dict[str, list[Attachment]] = defaultdict(list)
        for attachment in self.ledger.attached():
            self.attached[attachment.sample].append(attachment)
        self.notes: dict[str, list[Note]] = defaultdict(list)
        for note in self.ledger.notes:
            self.notes[note.sample].append(note)
        # A library may have thousands of points, and a notebook is no place for so many entries.
        self.records = [
            record
            for record in self.ledger.in_order()
            if not record.library or record.id in self.attached or record.id in self.notes
        ]
        self.folders = {
            record.id: f"{number:04}-{safe_name(record.id)}"
            for number, record in enumerate(self.records, 1)
        }

    def report(self) -> str:
        """The HTML of the report, with links to the archive's own copies of the attachments."""
        contents = report_contents(self.workspace, self.learnt, lambda a: f"../{self._path(a)}")
        return rendered("report.html", **contents)

    def write(self, target: Path, report: str) -> None:
        """Writes the archive, with `report` as the HTML of its report."""
        last = self.events[max(self.events)]
        about = {
            "name": caveated(self.spec.name, self.spec.simulated),
            "description": f"The record of an alloy-discovery campaign, up to event {last.number}.",
            "identifier": last.hash,
            "license": _LICENCE,
        }
        with new_crate(target, **about) as crate:
            self._add_campaign(crate, report, last)
            for record in self.records:
                self._add_sample(crate, record)

    def _add_campaign(self, crate: Crate, report: str, last: LoggedEvent) -> None:
        methods, answers = (
            methods_text(self.workspace, self.learnt),
            self.learnt.insights["answers"],
        )
        files = [
            crate.add_file(f"{_CAMPAIGN}/{name}", [content], description)
            for name, content, description in self._documents(report, methods)
        ]
        files += [
            crate.add_file(f"{_CAMPAIGN}/{kept_name(name, key)}", [content], description, name)
            for name, key, content, description in self._stored_files()
        ]
        lines = [
            answers["take"],
            answers["models"],
            f"The history has {counted(last.number, 'event')}. Its head is {last.hash}.",
            self.workspace.incomplete(),
        ]
        if self.ledger.specs[-1].event > last.number:
            lines.append(f"{SPEC_FILE} has an edit that the history does not have yet.")
        crate.add_entry(
            _CAMPAIGN,
            _body([*lines, *methods.splitlines()], {}),
            [EntryField("head of the history", last.hash), EntryField("events", last.number)],
            name=caveated(self.spec.name, self.spec.simulated),
            genre="experiment",
            identifier=last.hash,
            dateModified=last.at,
            hasPart=files,
            **self._provenance(crate, min(self.events), ""),
        )

    def _documents(self, report: str, methods: str) -> Iterator[tuple[str, bytes, str]]:
        """The name, content and description of each file that is generated for the archive."""
        spec, ledger = self.spec, self.ledger
        yield REPORT_FILE, report.encode(errors="replace"), "The campaign on one page"
        yield METHODS_FILE, methods.encode(errors="replace"), "The methods, with their references"
        text = for_others(ledger.specs[-1].text)
        yield SPEC_FILE, text.encode(errors="replace"), "The spec, without its secrets"
        yield "samples.csv", csv_bytes(*sample_table(spec, ledger)), "One row a sample"
        values = csv_bytes(*replicate_table(spec, ledger))
        yield "replicates.csv", values, "Every single value, with its unit, method and origin"
        predictions = csv_bytes(*prediction_table(self.learnt.models, ledger))
        yield "predictions.csv", predictions, "Predictions with 90% intervals, beside the results"
        if ledger.orders:
            yield "tests.csv", csv_bytes(*order_table(spec, ledger)), "The ordered tests"
        history = csv_bytes(_EVENT_COLUMNS, [vars(entry) for entry in self.events.values()])
        yield "history.csv", history, "What happened, when, by whom and why"
        edits = {version.event for version in ledger.specs}
        lines = (_event_line(entry, entry.number in edits) for entry in self.events.values())
        yield "history.jsonl", b"".join(lines), "The hash chain of the events, with their facts"

    def _result_files(self) -> Iterator[tuple[str, tuple[str, str]]]:
        """For each table that values were recorded from: its hash, and its (name, description)."""
        originals = {attachment.name for attachment in self.ledger.every_attachment()}
        outcomes = {intake.file: intake.outcome for intake in self.ledger.intakes}
        for key, (first, *_) in self.ledger.accepted.items():
            name, description = first.name, "A result file"
            if name in originals and self.events[first.event].rows().get("attachment"):
                # It must not pass for the instrument's own file, which the sample's entry has.
                name, description = f"{name}.values.csv", f"The values read from {name}"
            if outcomes[key] == IntakeOutcome.WITHDRAWN:
                description += ", since withdrawn"
            yield key, (name, description)

    def _stored_files(self) -> Iterator[tuple[str, str, bytes, str]]:
        """The name, hash, content and description of each file that the database keeps."""
        files = dict(self._result_files())
        for version in self.ledger.specs:
            names = named_files(parse_spec(version.text))
            for role, key in version.files.items():
                files[key] = names.get(role, "phase-model.json"), f"A file of the spec: {role}"
        unrecorded, last = {}, self.ledger.specs[-1]
        if last.event not in self.events:
            contents = read_named_files(self.spec, self.workspace.folder)
            unrecorded = {last.files[role]: content for role, content in contents.items()}
        for key, (name, description) in files.items():
            with self.workspace.journal() as journal:
                content = unrecorded.get(key) or journal.file(key)
            yield name.replace("\\", "/").rpartition("/")[2], key, content, description

    def _add_sample(self, crate: Crate, record: Record) -> None:
        spec, store, attachments = self.spec, self.workspace.attachments, self.attached[record.id]
        files = [
            crate.add_file(self._path(a), store.chunks(a), a.kind, _attachment_name(a))
            for a in attachments
        ]
        values = list(self._values(record))
        tables: dict[str, Sequence[Mapping[str, object]]] = {
            "Summary": [value._asdict() for value in values],
            "Every value": [
                {key: measured[key] for key in _VALUE_COLUMNS}  # type: ignore[literal-required]
                | {
                    "remark": "retracted"
                    if measured["retracted"]
                    else _implausible_remark(measured["implausible"])
                }
                for measured in measurements(spec, record)
                if measured["property"] != "details"
            ],
            "Files": [
                {"name": a.name, "kind": a.kind, "remark": " ".join(a.remarks)} for a in attachments
            ],
        }
        lines = []
        if record.points:
            lines.append(
                f"Its {counted(len(record.points), 'point')} are in the campaign's tables."
            )
        related = (record.sample.remake_of, record.sample.library)
        names = ", ".join([record.id, *record.aliases])
        crate.add_entry(
            self.folders[record.id],
            _body(lines, tables),
            values,
            name=caveated(f"{names}: {spec.space.label(record.sample.candidate)}", spec.simulated),
            genre="resource",
            identifier=record.id,
            hasPart=files,
            mentions=[
                entry_link(_CAMPAIGN),
                *(entry_link(self.folders[n]) for n in related if n in self.folders),
            ],
            **self._provenance(crate, record.sample.event, record.id),
        )

    def _values(self, record: Record) -> Iterator[EntryField]:
        """A sample's batch, status, composition and treatment, and the mean of each property."""
        spec, sample, unit = self.spec, record.sample, self.spec.space.shown_unit
        facts = {
            "status": str(record.status(spec)),
            "melt": sample.melt,
            "phase": record.phase(spec),
        }
        yield EntryField("batch", sample.batch)
        yield from (EntryField(name, text) for name, text in facts.items() if text)
        for prefix, alloy in (("", sample.composition), ("measured ", record.measured_composition)):
            for element, amount in all_amounts(spec.space, alloy).items() if alloy else ():
                yield EntryField(prefix + element, amount, unit)
        units = {variable.name: variable.stated_unit for variable in spec.process}
        yield from (
            EntryField(name, x, units.get(name, "")) for name, x in record.treatment.items()
        )
        for name, measured in spec.measured.items():
            if (mean := record.cell(spec, name)) is not None:
                methods = dict.fromkeys(
                    value.method for value in record.usable(name) if value.method
                )
                shown = self.learnt.models.data.units.get(name) or measured.stated_unit
                yield EntryField(name, mean, shown, "; ".join(methods))

    def _provenance(self, crate: Crate, event: int, sample: str) -> Node:
        """The schema.org properties of a notebook entry: author, date, keywords and comments.

        The author and date are those of the event numbered `event`. The comments are the notes on
        `sample`.
        """
        first, notes = (
            self.events[event],
            [(n.text, self.events[n.event]) for n in self.notes[sample]],
        )
        return {
            "author": crate.person(first.actor),
            "dateCreated": first.at,
            "temporal": first.at,
            "keywords": f"alloyloop,{self.spec.name.replace(',', ' ')}",
            "comment": [crate.comment(text, entry.actor, entry.at) for text, entry in notes],
        }

    def _path(self, attachment: Attachment) -> str:
        """The path of an attachment inside the archive."""
        name = kept_name(_attachment_name(attachment), attachment.digest)
        return f"{self.folders[attachment.sample]}/{name}"


def _attachment_name(attachment: Attachment) -> str:
    return attachment.name.removeprefix("inbox/")


def _body(lines: Sequence[str], tables: Mapping[str, Sequence[Mapping[str, object]]]) -> str:
    """The HTML of a notebook entry: the lines as paragraphs, and then the tables by title."""
    shown = {title: page_table(rows) for title, rows in tables.items()}
    return rendered("notebook_entry.html", lines=[*filter(None, lines)], tables=shown)


def _implausible_remark(cause: str) -> str:
    return f"implausible, not used: {cause}" if cause else ""


def _event_line(entry: LoggedEvent, has_a_spec: bool) -> bytes:
    """One event as a line of JSON, exactly as it was hashed unless a secret had to be removed."""
    facts = entry.facts
    for version in entry.rows().get("specversion", ()) if has_a_spec else ():
        if (text := for_others(version["text"])) != version["text"]:
            plain = json.dumps(json.loads(facts))
            facts = plain.replace(json.dumps(version["text"]), json.dumps(text))
    fields = vars(entry) | {"facts": facts, "redacted": facts != entry.facts}
    return json.dumps(fields).encode() + b"\n"
