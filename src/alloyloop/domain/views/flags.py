"""Warnings that a person should read, although they do not stop the campaign."""

from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from alloyloop.domain.alloys.composition import largest_gap
from alloyloop.domain.alloys.phase_labels import checked_phase_name
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import before_bracket
from alloyloop.domain.record.conditions import unlike_replicates
from alloyloop.domain.record.facts import CUT_OFF, IMPORTED
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.reasons import ProposalReview
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, fold, listed
from alloyloop.domain.views.amounts import all_amounts
from alloyloop.domain.views.best_alloys import exclusions
from alloyloop.domain.views.funnel import doubtful_orders

OFF_TARGET = 3.0
"""A melt is flagged if any element is further than this from its target, in the space's unit."""
OFF_TARGET_FACTOR = 2.0
"""In wt%, a melt is also flagged if an amount is off its target by more than this factor."""
_ALIKE = 0.8
"""The similarity, from 0 to 1, from which a header may be a misspelling of a result's name."""


def flags(
    ledger: Ledger, ranking: ParetoRanking, statuses: list[SampleStatus], review: ProposalReview
) -> list[str]:
    """The warnings about a campaign's results, such as outliers and melts that are off target.

    `statuses` has the status of each record of the ranking. `review` is the latest proposal's.
    """
    spec, records = ranking.spec, ranking.records
    return [
        *cut_off_remarks(ledger).values(),
        *dict.fromkeys(doubtful_orders(spec, ledger)),
        *_misspelt_headers(spec, ledger),
        *_unscreened_seed(spec, ledger, review),
        *(review.get("remarks", ()) if ledger.closure or ledger.pending(spec) else ()),
        *_outliers(ranking),
        *exclusions(ranking),
        *_undecided_limits(ranking),
        *unlike_replicates(spec, records),
        *_unclear_phases(spec, records),
        *_unstated_variables(spec, records),
        *_off_target(spec, records),
        *_settled_without_answer(records, statuses),
    ]


def _misspelt_headers(spec: Spec, ledger: Ledger) -> list[str]:
    """A warning for each unread column whose header is close to a result that a sample awaits."""
    warnings = []
    for record in ledger.pending(spec):
        unread = {header for cells in record.details_by_row().values() for header in cells}
        missing = {fold(name): name for name in record.missing(spec)} if unread else {}
        for header in sorted(unread):
            for close in get_close_matches(fold(before_bracket(header)), missing, 1, _ALIKE):
                warnings.append(
                    f'The column "{header}" was not read, and {missing[close]} is still awaited. '
                    "If they are the same, correct the header and save the file again."
                )
    return list(dict.fromkeys(warnings))


def cut_off_remarks(ledger: Ledger) -> dict[int, str]:
    """By batch number, a warning for each batch that was proposed from a half-written row."""
    remarks = {}
    for retraction in (entry for entry in ledger.retractions if entry.cause == CUT_OFF):
        value = ledger.measurements[retraction.measurement]
        for proposal in ledger.proposals:
            if value.event < proposal.event < retraction.event and value.property != "details":
                remarks[proposal.batch] = (
                    f"Batch {proposal.batch} was proposed from a cut-off row: {value.source}, row "
                    f"{value.row}, gave {value.sample} {value.property} = {value.text}, which the "
                    "whole file has superseded. Look the batch over, and `cancel` what you doubt."
                )
    return remarks


def _unscreened_seed(spec: Spec, ledger: Ledger, review: ProposalReview) -> list[str]:
    """A warning if the awaited batch was chosen without regard to the wanted phases.

    That happens while no phase prior covers them, and no classifier has been fitted.
    """
    rules = spec.feasibility
    if not (rules and rules.prior.lower() != "none" and ledger.pending(spec)):
        return []
    if not review or "classifier" in review:
        return []
    return [
        f"The phase prior does not cover all of {', '.join(rules.phases)}, so this batch was "
        "chosen with no regard to phase. Later ones learn from your labels."
    ]


def _outliers(ranking: ParetoRanking) -> list[str]:
    """A warning for each measured value that the ranking marks as an outlier."""
    return [
        f"{record.id}: {name} = {record.mean(name):g} is far from every other value. The models "
        "may treat it as an outlier until another comes near it. If it is wrong, use `correct`."
        for name, is_outlier in ranking.is_outlier_by_property.items()
        for record in (ranking.records[row] for row in np.flatnonzero(is_outlier))
    ]


def _undecided_limits(ranking: ParetoRanking) -> Iterator[str]:
    """Yields a warning for each limit that a censored result, like `>500`, leaves undecided."""
    spec = ranking.spec
    for limit in (limit for limit in spec.limits if limit.name in spec.measured):
        bounded = [
            record
            for record in ranking.records
            if record.bound(limit.name) and record.meets(limit) is None
            if record.is_feasible(spec) and not record.breaks_a_limit(spec)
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
    """A warning for each recorded phase label that a new result file would be refused for."""
    flags = []
    if rules := spec.feasibility:
        for label in dict.fromkeys(label for record in records for label in record.texts("phase")):
            try:
                checked_phase_name(label, rules.labels, rules.wanted)
            except Refusal as refusal:
                flags.append(f"A recorded label counts as the wrong phase. {refusal}")
    return flags


def _unstated_variables(spec: Spec, records: list[Record]) -> list[str]:
    """A warning for each process variable that some imported samples do not state."""
    imported = [record for record in records if record.sample.batch == IMPORTED]
    return [
        f"{variable.name} is not stated for {counted(len(unstated), 'imported sample')}, such as "
        f"{unstated[0].id}. Such an alloy is not proposed at any level. To open the other levels, "
        f'import the file again with a column "{variable.column or variable.name}".'
        for variable in spec.process
        if len(variable.offered) > 1
        and (unstated := [r for r in imported if variable.name in r.unstated(spec)])
    ]


def _off_target(spec: Spec, records: list[Record]) -> Iterator[str]:
    """Yields a warning for each melt whose analysis differs too much from its target.

    In at%, that is by more than `OFF_TARGET` in some element. In wt%, `_is_off` decides.
    """
    for record in records:
        if record.sample.place or not (measured := record.measured_composition):
            continue
        if record.casting and record is not record.casting.coupons[0]:
            continue
        names = [record.melt] if record.casting else [record.id, *record.aliases]
        aim, made = (
            all_amounts(spec.space, composition)
            for composition in (record.sample.composition, measured)
        )
        opening = f"{' / '.join(names)}: the melt is off its target"
        if not spec.space.by_weight:
            if (gap := largest_gap(aim, made)) > OFF_TARGET:
                yield f"{opening} by {gap:.1f} at%."
        elif off := [name for name in aim if _is_off(aim[name], made[name])]:
            amounts = (f"{made[name]:.3g} wt% {name} for {aim[name]:g}" for name in off)
            yield f"{opening}, with {', '.join(amounts)}."


def _is_off(target: float, measured: float) -> bool:
    """Whether two amounts in wt% differ by over `OFF_TARGET` or a factor `OFF_TARGET_FACTOR`.

    The ratio is ignored if an amount is zero, because EDS detects neither boron nor carbon.
    """
    low, high = sorted([target, measured])
    return high - low > OFF_TARGET or 0 < low < high / OFF_TARGET_FACTOR


def _settled_without_answer(records: list[Record], statuses: list[SampleStatus]) -> list[str]:
    """A warning for each sample that the lab lost track of, and that is no longer pending.

    A person has then given its result or cancelled it.
    """
    return [
        f"{record.id} was settled without the lab's own answer: {record.moves[-1].detail}."
        for record, status in zip(records, statuses, strict=True)
        if record.stage == Stage.LOST and status != SampleStatus.PENDING
    ]
