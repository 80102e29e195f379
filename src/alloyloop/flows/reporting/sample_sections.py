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
"""So many files are opened for their figures: those of the leaders, and then the latest."""
MAX_INDEXED = 16
"""So many X-ray patterns among them are indexed. The others are only plotted."""
_STRESS_STRAIN = ("tensile curve", "compression curve")
Link = Callable[[Attachment], str]
"""Gives the address of an attachment, as the page sees it."""


@dataclass
class ShownFile:
    name: str
    link: str
    """From the page to the kept file."""
    words: str
    picture: str = ""


@dataclass
class SampleSection:
    title: str
    results: str
    notes: list[str]
    files: list[ShownFile] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


@dataclass
class SampleSections:
    notes: list[str]
    """On the whole campaign."""
    sections: list[SampleSection]
    leaders: list[Figure]
    """Their stress-strain curves, in one figure for each kind of test."""
    unopened: int


def sample_sections(
    workspace: Workspace, spec: Spec, ledger: Ledger, leaders: Sequence[str], link: Link
) -> SampleSections:
    """`leaders` are ids, best first. Their sections come first."""
    notes, attached = _signed_notes(workspace, ledger), ledger.attached()
    places = {name: place for place, name in enumerate(dict.fromkeys(leaders))}
    by_need = sorted(attached, key=lambda one: (places.get(one.sample, len(places)), -one.event))
    opened = {id(one) for one in by_need[:MAX_OPENED]}
    patterns = [one for one in by_need[:MAX_OPENED] if one.kind == PATTERN]
    indexed = {id(a): figure_of_pattern(workspace, spec, ledger, a) for a in patterns[:MAX_INDEXED]}
    wanted = {one.sample for one in attached} | notes.keys()
    records = sorted(ledger.in_order(), key=lambda record: places.get(record.id, len(places)))
    sections = {r.id: _section(spec, r, notes[r.id]) for r in records if r.id in wanted}
    curves: dict[str, dict[str, Reading]] = defaultdict(dict)
    for one in attached:
        section = sections[one.sample]
        section.files.append(shown := _listed(one, link(one)))
        if id(one) not in opened or not (reading := _open(workspace, spec, one, shown)):
            continue
        if reading.trace:
            section.figures.append(
                indexed.get(id(one)) or trace_figure(one.name, {"": reading.trace})
            )
            if reading.kind in _STRESS_STRAIN and one.sample in places:
                curves[reading.kind].setdefault(one.sample, reading)
    figures = [_of_leaders(ledger, kind, found, places) for kind, found in curves.items()]
    return SampleSections(notes[""], [*sections.values()], figures, len(attached) - len(opened))


def _signed_notes(workspace: Workspace, ledger: Ledger) -> dict[str, list[str]]:
    """By sample, each note with its author and its day."""
    found: dict[str, list[str]] = defaultdict(list)
    if ledger.notes:
        with workspace.journal() as journal:
            entries = {entry.number: entry for entry in journal.entries(kinds=[EventKind.NOTED])}
        for note in ledger.notes:
            entry = entries[note.event]
            found[note.sample].append(f"{note.text} ({entry.actor}, {entry.at[:10]})")
    return found


def _section(spec: Spec, record: Record, notes: list[str]) -> SampleSection:
    results = [
        f"{one.bare_name} {one.amount(value, record.bound(name))}"
        for name, one in spec.measured.items()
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
    """Links from a page to the files as the campaign keeps them."""

    def link(attachment: Attachment) -> str:
        kept = workspace.attachments.path(attachment).absolute()
        with suppress(ValueError):  # On Windows, they may be on two drives.
            return quote(Path(os.path.relpath(kept, page.absolute().parent)).as_posix())
        return ""

    return link


def _listed(attachment: Attachment, link: str) -> ShownFile:
    kind = (
        [] if attachment.kind == UNREAD else [f"{attachment.kind[0].upper()}{attachment.kind[1:]}."]
    )
    return ShownFile(attachment.name, link, " ".join([*kind, *attachment.remarks]))


def _open(workspace: Workspace, spec: Spec, one: Attachment, shown: ShownFile) -> Reading | None:
    """Completes `shown` from the file's bytes, and returns what a format finds in them."""
    try:
        if one.kind == UNREAD:
            shown.picture = thumbnail(workspace.attachments.read(one))
        reading = None if shown.picture else reading_of(workspace, spec, one)
    except Refusal as refusal:
        shown.words = str(refusal)
        return None
    if reading and reading.shown:
        shown.words += " " + "; ".join(f"{title} {x}" for title, x in reading.shown.items()) + "."
    return reading


def _of_leaders(
    ledger: Ledger, kind: str, readings: dict[str, Reading], places: dict[str, int]
) -> Figure:
    best = sorted(readings, key=places.__getitem__)[: len(COLOURS)]
    traces = {ledger.records[n].short_name: trace for n in best if (trace := readings[n].trace)}
    return trace_figure(f"The leaders' {kind}s", traces, "The first specimen of each.")
