"""The report's section for each sample that has files or notes, and the leaders' curves."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from alloyloop.adapters.figures.attached import thumbnail, trace_figure
from alloyloop.adapters.figures.style import COLOURS, Figure
from alloyloop.adapters.instruments import UNREAD, Reading
from alloyloop.domain.diffraction.radiation import PATTERN
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Attachment
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.states import EventKind
from alloyloop.domain.spec.campaign import Spec
from alloyloop.flows.attachments import reading_of
from alloyloop.flows.patterns import figure_of_pattern
from alloyloop.flows.workspace import Workspace

MAX_OPENED = 120
"""The most files that are opened for their figures: the leaders' first, and then the latest."""
MAX_INDEXED = 16
"""The most X-ray patterns that are indexed for the report. The others are only plotted."""
_STRESS_STRAIN = ("tensile curve", "compression curve")
Link = Callable[[Attachment], str]
"""A function that gives the address of an attachment, relative to the page."""


@dataclass
class ShownFile:
    """An attached file, as the report lists it."""

    name: str
    link: str
    """The address of the stored file, relative to the page."""
    words: str
    """What kind of file it is, and what was read from it."""
    picture: str = ""
    """A thumbnail as a data address, if the file is an image."""


@dataclass
class SampleSection:
    """The report's section on one sample: its results, notes, files and figures."""

    title: str
    results: str
    notes: list[str]
    files: list[ShownFile] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


@dataclass
class SampleSections:
    """All that the report shows of attached files and notes."""

    notes: list[str]
    """The notes on the whole campaign."""
    sections: list[SampleSection]
    leaders: list[Figure]
    """The leaders' stress-strain curves, in one figure for each kind of test."""
    unopened: int
    """How many files are listed without their figures."""


def sample_sections(
    workspace: Workspace, spec: Spec, ledger: Ledger, leaders: Sequence[str], link: Link
) -> SampleSections:
    """The report's section for each sample that has files or notes, and the leaders' curves.

    `leaders` holds sample ids, best first. Their sections come first.
    """
    notes, attached = _signed_notes(workspace, ledger), ledger.attached()
    places = {name: place for place, name in enumerate(dict.fromkeys(leaders))}
    by_need = sorted(
        attached,
        key=lambda attachment: (places.get(attachment.sample, len(places)), -attachment.event),
    )
    opened = {id(attachment) for attachment in by_need[:MAX_OPENED]}
    patterns = [attachment for attachment in by_need[:MAX_OPENED] if attachment.kind == PATTERN]
    indexed = {id(a): figure_of_pattern(workspace, spec, ledger, a) for a in patterns[:MAX_INDEXED]}
    wanted = {attachment.sample for attachment in attached} | notes.keys()
    records = sorted(ledger.in_order(), key=lambda record: places.get(record.id, len(places)))
    sections = {r.id: _section(spec, r, notes[r.id]) for r in records if r.id in wanted}
    curves: dict[str, dict[str, Reading]] = defaultdict(dict)
    for attachment in attached:
        section = sections[attachment.sample]
        section.files.append(shown := _shown_file(attachment, link(attachment)))
        if id(attachment) not in opened or not (
            reading := _read_file(workspace, spec, attachment, shown)
        ):
            continue
        if reading.trace:
            section.figures.append(
                indexed.get(id(attachment)) or trace_figure(attachment.name, {"": reading.trace})
            )
            if reading.kind in _STRESS_STRAIN and attachment.sample in places:
                curves[reading.kind].setdefault(attachment.sample, reading)
    figures = [_leaders_figure(ledger, kind, readings, places) for kind, readings in curves.items()]
    return SampleSections(notes[""], [*sections.values()], figures, len(attached) - len(opened))


def _signed_notes(workspace: Workspace, ledger: Ledger) -> dict[str, list[str]]:
    """By sample id, each note with its author and its day. The campaign's own notes have no id."""
    signed: dict[str, list[str]] = defaultdict(list)
    if ledger.notes:
        with workspace.journal() as journal:
            entries = {entry.number: entry for entry in journal.entries(kinds=[EventKind.NOTED])}
        for note in ledger.notes:
            entry = entries[note.event]
            signed[note.sample].append(f"{note.text} ({entry.actor}, {entry.at[:10]})")
    return signed


def _section(spec: Spec, record: Record, notes: list[str]) -> SampleSection:
    """A sample's section with its title, results and notes, but no files yet."""
    results = [
        f"{prop.bare_name} {prop.amount(value, record.bound(name))}"
        for name, prop in spec.measured.items()
        if (value := record.mean(name)) is not None
    ]
    if analysis := record.measured_formula(spec):
        results.append(f"analysed as {analysis}")
    names = ", ".join([record.id, *record.aliases])
    return SampleSection(
        f"{names}: {spec.space.label(record.sample.candidate)}",
        "; ".join(filter(None, [*results, record.phase(spec)])),
        [*record.texts("notes"), *notes],
    )


def links_from(page: Path, workspace: Workspace) -> Link:
    """A function that gives the address of a stored attachment, relative to `page`."""

    def link(attachment: Attachment) -> str:
        kept = workspace.attachments.path(attachment).absolute()
        with suppress(ValueError):  # On Windows, they may be on two drives.
            return quote(Path(os.path.relpath(kept, page.absolute().parent)).as_posix())
        return ""

    return link


def _shown_file(attachment: Attachment, link: str) -> ShownFile:
    kind = (
        [] if attachment.kind == UNREAD else [f"{attachment.kind[0].upper()}{attachment.kind[1:]}."]
    )
    return ShownFile(attachment.name, link, " ".join([*kind, *attachment.remarks]))


def _read_file(
    workspace: Workspace, spec: Spec, attachment: Attachment, shown: ShownFile
) -> Reading | None:
    """An attachment parsed by an instrument format, or None if none can read it.

    It also adds the file's thumbnail, its values or its fault to `shown`.
    """
    try:
        if attachment.kind == UNREAD:
            shown.picture = thumbnail(workspace.attachments.read(attachment))
        reading = None if shown.picture else reading_of(workspace, spec, attachment)
    except Refusal as refusal:
        shown.words = str(refusal)
        return None
    if reading and reading.shown:
        shown.words += " " + "; ".join(f"{title} {x}" for title, x in reading.shown.items()) + "."
    return reading


def _leaders_figure(
    ledger: Ledger, kind: str, readings: dict[str, Reading], places: dict[str, int]
) -> Figure:
    """One figure with the curve in `readings` of each best-ranked sample, one for each colour.

    `readings` and `places`, which has the ranks, are by sample id.
    """
    best = sorted(readings, key=places.__getitem__)[: len(COLOURS)]
    traces = {ledger.records[n].short_name: trace for n in best if (trace := readings[n].trace)}
    return trace_figure(f"The leaders' {kind}s", traces, "The first specimen of each.")
