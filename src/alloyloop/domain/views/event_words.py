"""Decisions in words: the summary that the history keeps, and the message that a call returns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from alloyloop.domain.quantities.numbers import split_bound
from alloyloop.domain.record import pending_events as events
from alloyloop.domain.record.facts import CONFIRMATION, Measurement
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.merge import ResultsImported
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, first_few, listed
from alloyloop.domain.views.implausible import statement
from alloyloop.domain.views.import_counts import import_counts
from alloyloop.domain.views.message import Message, SampleMessage

_MAX_GROUPS, _MAX_UNREAD, _MAX_TO_REPEAT = 3, 4, 20
_OLD_SPEC_IN_FORCE = "Read under the last accepted campaign.toml, as the present one is refused"
_OLDER_SPEC_ON_DISK = (
    "campaign.toml is an older version than the last one that was replayed, and the next "
    "step would go back to it. `history --kind spec_changed --json` has the newer text."
)


def summary_of(spec: Spec, event: events.PendingEvent) -> str:
    """The text that the history keeps for an event."""
    match event:
        case events.BatchApproved():
            return _sentences(_approval(event), event.news)
        case events.BatchWithdrawn():
            return f"batch {event.batch}: {counted(len(event.samples), 'sample')} withdrawn"
        case events.SamplesCancelled():
            return f"cancelled: {', '.join(event.samples)}"
        case events.TestOrdered():
            return f"{event.test} ordered for {', '.join(event.samples)}"
        case events.TestCancelled():
            return f"cancelled: {event.test} of {', '.join(event.samples)}"
        case events.SamplesOrdered():
            return _order(spec, event)
        case events.StockChanged():
            return _stock_change(event)
        case events.ValuesCorrected():
            return _correction(event)
        case events.ValuesConfirmed():
            values = listed(statement(spec, value) for value in event.values)
            return f"{counted(len(event.values), 'implausible value')} confirmed: {values}"
        case events.FileWithdrawn():
            return _file_withdrawal(event)
        case events.FilesAttached() if event.files:
            return f"{listed(event.files)}: attached to {event.samples[0]}"
        case events.FilesAttached():
            files = "it" if event.already_attached == 1 else "them"
            return f"{event.samples[0]} has {files} already."
        case events.FileKept():
            what = f" ({event.file_kind})" if event.file_kind else ""
            return "\n".join([f"{event.file}: attached to {event.subject}{what}", *event.remarks])
        case events.NoteAdded():
            return f"{event.samples[0] if event.samples else 'the campaign'}: {event.text}"
        case events.PhasesAccepted():
            labels = ", ".join(f"{label.sample} {label.text}" for label in event.labels)
            return f"{counted(len(event.labels), 'phase label')} from X-ray patterns: {labels}"
        case events.HoldLifted():
            return "\n".join([_resumption(event), *_resumption_warnings(event)])
        case ResultsImported():
            counts = f"{event.file}: {import_counts(event.merged)}"
            first = _sentences(counts, _unread(event.unread), *_import_warnings(event))
            return "\n".join([first, *event.remarks])
        case events.BatchProposed():
            samples = counted(len(event.samples), "sample")
            first = f"batch {event.proposal.batch}: {samples} ({event.proposal.method})"
            return _sentences(first, " ".join(_warnings(event)))
        case events.RoundSelected():
            tests = (f"{test} for {', '.join(ids) or 'none'}" for test, ids in _by_test(event))
            return f"round {event.round.number}: {'; '.join(tests)}"
        case events.CampaignFinished():
            return f"finished: {event.closure.reason}"
    raise TypeError(f"{type(event).__name__} has no wording.")


def progress_lines(spec: Spec, event: events.PendingEvent) -> list[str]:
    """The short lines in which a tick reports an event. The history has the whole summary."""
    match event:
        case events.BatchProposed():
            samples = counted(len(event.samples), "sample")
            return [f"batch {event.proposal.batch}: {samples} proposed", *_warnings(event)]
        case events.RoundSelected():
            return [
                f"{test} ordered for {listed(ids) or 'no sample'}" for test, ids in _by_test(event)
            ]
    return [summary_of(spec, event)]


def message_for(
    spec: Spec,
    event: events.PendingEvent,
    number: int | None,
    more_warnings: Iterable[str] = (),
    missing: Mapping[str, list[str]] | None = None,
) -> Message:
    """The `Message` that a command returns for the event that it recorded as `number`.

    Its text is the summary, the warnings that the summary lacks, and the results that are
    `missing`, which are given by sample id.
    """
    summary, warnings = summary_of(spec, event), [*_warnings(event), *more_warnings]
    lines = [summary, *(warning for warning in warnings if warning not in summary)]
    message_type = SampleMessage if isinstance(event, events.SamplesOrdered) else Message
    message = message_type(
        "\n".join([*lines, *missing_in_words(missing or {})]),
        kind=event.kind,
        event=number,
        sample_ids=event.samples,
        warnings=warnings,
        missing=missing,
    )
    if isinstance(event, ResultsImported | events.FileKept | events.FileWithdrawn):
        message.file = event.file
    if isinstance(event, ResultsImported):
        message.new_values = len(event.merged.new_values)
        message.new_samples = len(event.merged.new_samples)
    return message


def missing_in_words(missing: Mapping[str, Sequence[str]]) -> list[str]:
    """Sentences that say which results are still missing, given their names by sample id.

    Samples that lack the same results share a sentence. Beyond the `_MAX_GROUPS` largest groups,
    the samples are only counted.
    """
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for sample, names in missing.items():
        groups[tuple(names)].append(sample)
    by_size = sorted(groups.items(), key=lambda group: -len(group[1]))
    lines = [
        f"Still missing for {listed(samples)}: {', '.join(names)}."
        for names, samples in by_size[:_MAX_GROUPS]
    ]
    if rest := sum(len(samples) for _, samples in by_size[_MAX_GROUPS:]):
        lines.append(f"`status` shows what is missing for {counted(rest, 'more sample')}.")
    return lines


def skipped_rows_in_words(rows: BadRows) -> str:
    """The count and the causes of the rows that an import left out. Empty if there are none."""
    if not rows.faults:
        return ""
    return f"{counted(len(rows.faults), 'row')} left out:\n{rows.listing()}"


def unlabelled_in_words(skipped: Mapping[str, str]) -> list[str]:
    """A line for each sample that gets no phase label from its pattern, with the reason."""
    return [f"{sample} is left as it is: {reason}" for sample, reason in skipped.items()]


def _warnings(event: events.PendingEvent) -> list[str]:
    """What a person should check after an event. Most of it is part of the summary too."""
    warnings: Sequence[str] = []
    match event:
        case events.BatchApproved():
            warnings = [event.news]
        case events.SamplesOrdered():
            warnings = [_broken_rules(event)]
        case events.StockChanged():
            warnings = [_still_awaited(event)]
        case events.FileKept():
            warnings = event.remarks
        case events.PhasesAccepted():
            warnings = unlabelled_in_words(event.skipped)
        case events.HoldLifted():
            warnings = [_in_doubt(event), *_resumption_warnings(event)]
        case ResultsImported():
            warnings = [*_import_warnings(event), *event.remarks]
        case events.BatchProposed():
            warnings = event.proposal.review.get("remarks") or []
    return [warning for warning in warnings if warning]


def _sentences(*sentences: str) -> str:
    """The sentences that are not empty, joined by full stops."""
    return ". ".join(filter(None, sentences))


def _approval(event: events.BatchApproved) -> str:
    """The counts of an approval, like `3 samples approved; rejected: LF-001-02`."""
    counts = []
    if event.approved or event.rejected:
        counts.append(counted(len(event.approved), "sample"))
    if event.approved_tests or event.rejected_tests:
        counts.append(counted(len(event.approved_tests), "test"))
    text = f"{' and '.join(counts)} approved"
    if rejected := [*event.rejected, *(order.label for order in event.rejected_tests)]:
        text += f"; rejected: {', '.join(rejected)}"
    return text


def _order(spec: Spec, event: events.SamplesOrdered) -> str:
    """The summary of a person's order of new samples."""
    sample, in_batch = event.first, f"in batch {event.first.batch}"
    alloy, about_the_melt = spec.space.label(sample.candidate), ""
    match event:
        case events.SampleRemade():
            what = f"{sample.id} remakes {sample.remake_of}, {in_batch}"
            about_the_melt = _what_a_remake_tests(event) if spec.melts else ""
        case events.MeltRecast():
            coupons = f"{counted(len(event.samples), 'coupon')}: {listed(event.samples)}"
            what = (
                f"{sample.melt} remakes the melt {event.original_melt}, {in_batch}, with {coupons}"
            )
        case events.AlloyAdded():
            what = f"{sample.id} is {alloy}, {in_batch}"
            if spec.melts:
                about_the_melt = f"It is cut from a new melt, {sample.melt}"
            if earlier := event.melt_of_same_alloy:
                about_the_melt += (
                    f". {earlier} is the same alloy: to cut from it, give `add` that id"
                )
        case events.HeatsOrdered():
            heats = "; ".join(
                f"{heat.id} is {spec.space.label(heat.candidate)}, for {purpose}"
                for heat, purpose in event.heats
            )
            what = f"{counted(len(event.heats), CONFIRMATION)} {in_batch}: {heats}"
        case _:
            what = f"{sample.id} is {alloy}, a coupon of {sample.melt}, {in_batch}"
    text = _sentences(what, _broken_rules(event), about_the_melt)
    if isinstance(event, events.SampleRemade) and (more := event.samples[1:]):
        text = f"{text.rstrip('.')}. Further repeats: {', '.join(more)}"
    return text


def _broken_rules(event: events.SamplesOrdered) -> str:
    """A sentence on the rules that an order breaks. Empty if it breaks none."""
    if not event.broken_rules:
        return ""
    subject = "The order stands" if isinstance(event, events.HeatsOrdered) else "It is ordered"
    return f"{subject} although {' and '.join(event.broken_rules)}"


def _what_a_remake_tests(event: events.SampleRemade) -> str:
    """Sentences on whether a remake is a new coupon or a new melt, and what scatter that tests.

    They also say how to order the other kind.
    """
    as_coupon = "tests the scatter of treating and testing, but not that between melts"
    as_melt = "tests the scatter between melts too, and so whether the alloy can be made again"
    if event.first.melt == event.original_melt:
        return (
            f"It is another coupon of {event.original_melt}, which {as_coupon}. "
            f"`remake --melt` orders a new melt, which {as_melt}."
        )
    text = f"It is cut from a new melt, {event.first.melt}, which {as_melt}."
    if event.can_cut_original:
        text += f" `remake --coupon` cuts it from {event.original_melt}, which {as_coupon}."
    return text


def _stock_change(event: events.StockChanged) -> str:
    """The summary of marking melts as used up or in stock, like `used up: LF-001-M1`."""
    text = f"{'used up' if event.used_up else 'in stock'}: {', '.join(event.melts)}"
    if event.withdrawn:
        text += f". Withdrawn before going out: {listed(event.withdrawn)}"
    return _sentences(text, _still_awaited(event))


def _still_awaited(event: events.StockChanged) -> str:
    """Sentences on the coupons of used-up melts that are still awaited. Empty if none is."""
    if not event.still_awaited:
        return ""
    return f"Still awaited: {listed(event.still_awaited)}. `cancel` those that could not be cut"


def _correction(event: events.ValuesCorrected) -> str:
    """The summary of a correction, like `LF-001-02: hardness 47 -> 4.7`."""
    changes = [
        f"{name} {_values(event.old, name) or 'blank'} -> {_values(event.new, name) or 'withdrawn'}"
        for name in dict.fromkeys(value.property for value in (*event.old, *event.new))
    ]
    text = f"{event.subject}: {'; '.join(changes)}"
    if event.confirms:
        text += ", which confirms it"
    if event.is_implausible:
        text += ", which is implausible"
    return text


def _values(values: Sequence[Measurement], name: str) -> str:
    """The values of the property `name`, as the lab wrote them, with commas between them."""
    return ", ".join(
        value.bound + split_bound(value.text)[1] if value.bound else value.text
        for value in values
        if value.property == name
    )


def _file_withdrawal(event: events.FileWithdrawn) -> str:
    """The summary of a file's withdrawal, like `tuesday.csv: 8 values withdrawn`."""
    text = f"{event.file}: {counted(event.withdrawn_values, 'value')} withdrawn"
    if event.detached_from:
        text += f"; no longer attached to {listed(event.detached_from)}"
    if event.restored_values:
        text += f"; {counted(event.restored_values, 'value')} from other records restored"
    return text


def _unread(titles: Sequence[str]) -> str:
    """A sentence that lists these headers and sheet names as kept but unused. Empty for none.

    It is cut off after `_MAX_UNREAD` names.
    """
    return f"Kept, but not learnt from: {first_few(titles, _MAX_UNREAD)}" if titles else ""


def _import_warnings(event: ResultsImported) -> list[str]:
    """The warnings to show after the counts in an import's summary. Some are empty strings."""
    batches = ", ".join(map(str, event.batches_from_cut_off_row))
    return [
        _OLD_SPEC_IN_FORCE if event.spec_is_refused else "",
        event.remark_on_encoding.rstrip("."),
        f"Batch {batches} was proposed from the cut-off row" if batches else "",
        skipped_rows_in_words(event.skipped_rows),
    ]


def _resumption(event: events.HoldLifted) -> str:
    """The first line of the summary of `resume`, like `resumed: 3 events replayed`."""
    parts = []
    if event.replayed_events:
        parts.append(f"{counted(event.replayed_events, 'event')} replayed")
    if event.takes_over:
        parts.append("only this folder sends from now on")
    if retired := event.retired_ids:
        parts.append(f"{counted(len(retired), 'id')} retired ({listed(retired)})")
    if event.test_sheets:
        parts.append(f"the tests on {listed(event.test_sheets)} count as sent")
    if in_doubt := _in_doubt(event):
        parts.append(in_doubt)
    if event.new_prefix:
        parts.append(f"new ids start with {event.new_prefix}")
    return f"resumed: {'; '.join(parts)}" if parts else "resumed"


def _in_doubt(event: events.HoldLifted) -> str:
    """A phrase that lists the samples which may have been sent before events were lost, or ""."""
    return f"{listed(event.samples)} may have gone out already" if event.samples else ""


def _resumption_warnings(event: events.HoldLifted) -> list[str]:
    """The warnings that follow the first line of the summary of `resume`."""
    warnings = [_unreplayed(copy) for copy in event.unreplayed]
    if event.spec_is_older:
        warnings.append(_OLDER_SPEC_ON_DISK)
    return warnings


def _unreplayed(copy: events.UnreplayedEvents) -> str:
    """Lines that count a file's events which `resume` could not recover, and list those to redo."""
    counts = {"event": copy.events, "damaged line": copy.damaged_lines}
    left = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
    lines = [f"{copy.file} keeps {left or 'a damaged line'} that could not be replayed."]
    if copy.to_repeat:
        lines.append("Repeat these, unless the inbox or the lab still has them:")
        lines += [f"  {at} {kind}: {text}" for at, kind, text in copy.to_repeat[:_MAX_TO_REPEAT]]
    if rest := copy.to_repeat[_MAX_TO_REPEAT:]:
        lines.append(f"  and {len(rest)} more")
    return "\n".join(lines)


def _by_test(event: events.RoundSelected) -> list[tuple[str, list[str]]]:
    """Each test that was due in a round, with the ids of the samples that get it."""
    return [
        (test, [order.sample for order in event.orders if order.test == test])
        for test in event.round.sizes
    ]
