"""What a person should look at, although it holds nothing up."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from alloyloop.domain.alloys.composition import largest_gap
from alloyloop.domain.alloys.phase_labels import checked_phase_name
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.conditions import unlike_replicates
from alloyloop.domain.record.facts import CUT_OFF, IMPORTED
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed
from alloyloop.domain.views.amounts import all_amounts
from alloyloop.domain.views.best_alloys import exclusions
from alloyloop.domain.views.funnel import doubtful_orders

OFF_TARGET = 3.0
"""A melt is flagged if any element is further than this from its target, in the space's unit."""
OFF_TARGET_FACTOR = 2.0
"""In wt%, where solutes are small, so is one with more than twice or less than half its target."""


def flags(
    ledger: Ledger, ranking: ParetoRanking, statuses: list[SampleStatus], review: dict[str, Any]
) -> list[str]:
    """`statuses` are of the ranking's records, and `review` is the latest proposal's."""
    spec, records = ranking.spec, ranking.records
    return [
        *cut_off_remarks(ledger).values(),
        *dict.fromkeys(doubtful_orders(spec, ledger)),
        *_unscreened_seed(spec, ledger, review),
        *(review.get("remarks", ()) if ledger.closure or ledger.pending(spec) else ()),
        *_wild_values(ranking),
        *exclusions(ranking),
        *_open_limits(ranking),
        *unlike_replicates(spec, records),
        *_unclear_phases(spec, records),
        *_unstated(spec, records),
        *_off_target(spec, records),
        *_unrecorded(records, statuses),
    ]


def cut_off_remarks(ledger: Ledger) -> dict[int, str]:
    """By batch, for those that were proposed while a half-written row counted."""
    remarks = {}
    for retraction in (one for one in ledger.retractions if one.cause == CUT_OFF):
        value = ledger.measurements[retraction.measurement]
        for proposal in ledger.proposals:
            if value.event < proposal.event < retraction.event and value.property != "details":
                remarks[proposal.batch] = (
                    f"Batch {proposal.batch} was proposed from a cut-off row: {value.source}, row "
                    f"{value.row}, gave {value.sample} {value.property} = {value.text}, which the "
                    "whole file has superseded. Look the batch over, and `cancel` what you doubt."
                )
    return remarks


def _unscreened_seed(spec: Spec, ledger: Ledger, review: dict[str, Any]) -> list[str]:
    rules = spec.feasibility
    if not (rules and rules.prior.lower() != "none" and ledger.pending(spec)):
        return []
    line = (
        f"The phase prior cannot speak for all of {', '.join(rules.phases)}, so this batch was "
        "chosen with no regard to phase. Later ones learn from your labels."
    )
    return [line] * bool(review and "classifier" not in review)


def _wild_values(ranking: ParetoRanking) -> list[str]:
    return [
        f"{record.id}: {name} = {record.mean(name):g} is far from every other value. The models "
        "may hold it back until another comes near it. If it is a slip, use `correct`."
        for name, wild in ranking.wild.items()
        for record in (ranking.records[row] for row in np.flatnonzero(wild))
    ]


def _open_limits(ranking: ParetoRanking) -> Iterator[str]:
    """For each limit, the samples that do not count only because a bound leaves it open."""
    spec = ranking.spec
    for limit in (one for one in spec.limits if one.name in spec.measured):
        bounded = [
            record
            for record in ranking.records
            if record.bound(limit.name) and record.meets(limit) is None
            if record.sound(spec) and not record.breaks_a_limit(spec)
        ]
        if bounded:
            first, measured = bounded[0], spec.measured[limit.name]
            shown = measured.amount(first.mean(limit.name) or 0, first.bound(limit.name))
            names = listed(record.short_name for record in bounded)
            yield (
                f"{names}: a bound like {limit.bare_name} {shown} neither meets nor breaks the "
                "limit. Such a sample is no best alloy until a result settles it."
            )


def _unclear_phases(spec: Spec, records: list[Record]) -> list[str]:
    """Labels that a result file would be refused for."""
    flags = []
    if rules := spec.feasibility:
        for label in dict.fromkeys(label for record in records for label in record.texts("phase")):
            try:
                checked_phase_name(label, rules.labels, rules.wanted)
            except Refusal as refusal:
                flags.append(f"A recorded label counts as the wrong phase. {refusal}")
    return flags


def _unstated(spec: Spec, records: list[Record]) -> list[str]:
    imported = [record for record in records if record.sample.batch == IMPORTED]
    return [
        f"{variable.name} is not stated for {counted(len(vague), 'imported sample')}, such as "
        f"{vague[0].id}. Such an alloy is not proposed at any level. To open the other levels, "
        f'import the file again with a column "{variable.column or variable.name}".'
        for variable in spec.process
        if len(variable.offered) > 1
        and (vague := [r for r in imported if variable.name in r.unstated(spec)])
    ]


def _off_target(spec: Spec, records: list[Record]) -> Iterator[str]:
    for record in records:
        if record.sample.place or not (measured := record.measured_composition):
            continue
        if record.casting and record is not record.casting.coupons[0]:
            continue
        names = [record.melt] if record.casting else [record.id, *record.aliases]
        aim, made = (all_amounts(spec.space, one) for one in (record.sample.composition, measured))
        opening = f"{' / '.join(names)}: the melt is off its target"
        if not spec.space.by_weight:
            if (gap := largest_gap(aim, made)) > OFF_TARGET:
                yield f"{opening} by {gap:.1f} at%."
        elif off := [name for name in aim if _is_off(aim[name], made[name])]:
            found = (f"{made[name]:.3g} wt% {name} for {aim[name]:g}" for name in off)
            yield f"{opening}, with {', '.join(found)}."


def _is_off(target: float, measured: float) -> bool:
    """A zero is no ratio: EDS sees neither boron nor carbon."""
    low, high = sorted([target, measured])
    return high - low > OFF_TARGET or 0 < low < high / OFF_TARGET_FACTOR


def _unrecorded(records: list[Record], statuses: list[SampleStatus]) -> list[str]:
    return [
        f"{record.id} was settled without the lab's own answer: {record.moves[-1].detail}."
        for record, status in zip(records, statuses, strict=True)
        if record.stage == Stage.LOST and status != SampleStatus.PENDING
    ]
