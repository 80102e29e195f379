"""X-ray patterns: suggesting phase labels, and recording those that a person accepts."""

from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from alloyloop.adapters.figures.patterns import pattern_figure
from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.instruments import Trace
from alloyloop.domain.diffraction.radiation import ANODES, PATTERN, radiation_of
from alloyloop.domain.diffraction.suggestion import Suggestion, suggest
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Attachment, Measurement
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.pending_events import PhasesAccepted
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.event_words import message_for, unlabelled_in_words
from alloyloop.domain.views.message import Message
from alloyloop.domain.views.pattern_fields import IndexedPattern, PhaseSuggestion, PhaseSuggestions
from alloyloop.domain.views.patterns import (
    CAVEAT,
    INDEXED,
    indexed_pattern,
    lattices_in_words,
    patterns_by_sample,
    phase_suggestion,
)
from alloyloop.flows import recording
from alloyloop.flows.attachments import doubt_of_owner, reading_of
from alloyloop.flows.hold import refuse_if_held
from alloyloop.flows.workspace import Workspace, spec_of


def suggestions(
    workspace: Workspace, samples: Sequence[str], batch: int | None
) -> PhaseSuggestions:
    """The phases that X-ray patterns suggest for these samples and this batch.

    If neither is given, it takes all samples that have a pattern and no phase label.
    """
    spec, ledger, _ = workspace.view()
    return {"samples": _suggestions(workspace, spec, ledger, samples, batch), "caveat": CAVEAT}


def accept(workspace: Workspace, samples: Sequence[str], batch: int | None, reason: str) -> Message:
    """Records the suggested phases as labels in one event, and says which samples got none."""
    recording.required(reason)
    workspace.adopt_spec()
    refuse_if_held(workspace)
    before = workspace.ledger()
    suggested = _suggestions(workspace, spec_of(before), before, samples, batch)
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        attached, labels, skipped = patterns_by_sample(ledger), list[Measurement](), {}
        for earlier in suggested:
            # Indexing takes a while, and a tick may have recorded something in that time.
            name, patterns = earlier["sample_id"], earlier["patterns"]
            if [file.digest for file in attached.get(name, ())] != [p["sha256"] for p in patterns]:
                raise Refusal(f"The patterns of {name} have just changed. Look at them again.")
            now = phase_suggestion(spec, ledger.records[name], patterns)
            if now["can_accept"]:
                labels.append(_label(len(ledger.measurements) + len(labels) + 1, now))
            else:
                skipped[name] = now["reason"]
        if not labels:
            raise Refusal(
                "\n".join(["There is no suggestion to accept.", *unlabelled_in_words(skipped)])
            )
        ledger.add(labels)
        event = PhasesAccepted(labels, [label.sample for label in labels], labels, skipped)
        return message_for(spec, event, recording.record(journal, spec, event, reason))


def figure_of_pattern(
    workspace: Workspace, spec: Spec, ledger: Ledger, attachment: Attachment
) -> Figure | None:
    """A plot of an attached X-ray pattern with its peaks indexed. None if it is no readable one."""
    if attachment.kind != PATTERN:
        return None
    scan, pattern = _indexed(workspace, spec, ledger, attachment)
    return pattern_figure(attachment.sample, scan, pattern) if scan else None


def _suggestions(
    workspace: Workspace, spec: Spec, ledger: Ledger, samples: Sequence[str], batch: int | None
) -> list[PhaseSuggestion]:
    """The phases that X-ray patterns suggest for each of `samples` and each sample of `batch`.

    If neither is given, it takes all samples that have a pattern and no phase label.
    """
    attached, records = patterns_by_sample(ledger), [ledger.require(name) for name in samples]
    if batch is not None:
        if not (members := ledger.batch(batch)):
            raise Refusal(f"There is no batch {batch}.")
        records += [
            r
            for member in members
            for r in (member, *(p for p in member.points if p.id in attached))
        ]
    elif not samples:
        records = [r for r in ledger.records.values() if r.id in attached and not r.has("phase")]
    return [
        phase_suggestion(
            spec, record, [_indexed(workspace, spec, ledger, a)[1] for a in attached.get(name, ())]
        )
        for name, record in {record.id: record for record in records}.items()
    ]


def _indexed(
    workspace: Workspace, spec: Spec, ledger: Ledger, attachment: Attachment
) -> tuple[Trace | None, IndexedPattern]:
    """(measured curve, result of indexing its peaks) for an attached X-ray file.

    The curve is None if the file cannot be read.
    """
    composition = ledger.records[attachment.sample].as_made.composition
    try:
        reading = reading_of(workspace, spec, attachment)
        if not (reading and reading.trace and reading.kind == PATTERN):
            raise Refusal(f"{attachment.name} is no longer read as an X-ray pattern.")
    except Refusal as refusal:
        return None, indexed_pattern(attachment, Suggestion(None, str(refusal)), composition)
    stated = spec.xrd.wavelength or (spec.xrd.anode and ANODES[spec.xrd.anode].alpha1)
    source = "file" if reading.wavelength else "spec" if stated else "assumed"
    radiation = radiation_of(reading.wavelength or stated or ANODES["Cu"].alpha1)
    with threadpool_limits(1):
        suggestion = suggest(reading.trace.x, reading.trace.y, radiation, composition)
    doubt = doubt_of_owner(spec, ledger, attachment, reading)
    pattern = indexed_pattern(attachment, suggestion, composition, radiation.alpha1, source, doubt)
    return reading.trace, pattern


def _label(number: int, suggestion: PhaseSuggestion) -> Measurement:
    """The measurement, with the id `number`, that records a suggestion as a phase label."""
    last = [pattern for pattern in suggestion["patterns"] if not pattern["doubt"]][-1]
    method = (
        f"{INDEXED} (sha256 {last['sha256'][:12]}), accepted by a person: "
        f"{lattices_in_words(last)}; wavelength {last['wavelength']:g} Å "
        f"({last['wavelength_from']})"
    )
    sample, label = suggestion["sample_id"], suggestion["suggested"] or ""
    return Measurement(number, sample, "phase", None, label, source=last["file"], method=method)
