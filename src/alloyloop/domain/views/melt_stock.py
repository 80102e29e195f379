"""The melts as an operator sees them: what each gave, what is left, and what needs a look."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from alloyloop.advice import Command, Remedy
from alloyloop.domain.alloys.composition import Candidate, Composition, as_fractions, setting
from alloyloop.domain.record.castings import analysed
from alloyloop.domain.record.cutting import recasting
from alloyloop.domain.record.facts import Fact, Measurement
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import Melt, melts
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.results.libraries import usual_scatter
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.text import counted, listed
from alloyloop.domain.views.status_fields import StockedMelt

_CLEARLY_NEARER = 3.0
"""How many times nearer an analysis must be to another melt to suggest a mix-up. By judgement."""


def stock(spec: Spec, ledger: Ledger) -> list[StockedMelt]:
    """An entry for each melt with its coupons and state, oldest first. Empty without [melts]."""
    every = melts(spec, ledger).values() if spec.melts else ()
    return [_described(spec, ledger, melt) for melt in every]


def _described(spec: Spec, ledger: Ledger, melt: Melt) -> StockedMelt:
    """The entry for one melt in the list of melts."""
    first = melt.coupons[0]
    pending = sum(record.status(spec) == SampleStatus.PENDING for record in melt.cut)
    return {
        "melt_id": melt.id,
        "lab_id": ", ".join(ledger.melt_names.get(melt.id, ())),
        "alloy": spec.space.label(Candidate(melt.composition, melt.settings)),
        "measured_alloy": first.measured_formula(spec) if first.casting else None,
        "batch": melt.batch,
        "state": _state(ledger, melt, pending),
        "coupons": [record.id for record in melt.cut],
        "pending": pending,
        "left": melt.left,
    }


def _state(ledger: Ledger, melt: Melt, pending: int) -> str:
    """One of `failed`, `used up`, `not in stock`, `in stock` and `ordered`, for a melt."""
    if melt.failed:
        return "failed"
    if melt.id in ledger.used_up or (melt.in_stock and not (melt.left or pending)):
        return "used up"
    if not melt.in_stock:
        return "not in stock"
    is_cast = melt.id in ledger.in_stock or any(record.values for record in melt.coupons)
    return "in stock" if is_cast else "ordered"


def melt_flags(spec: Spec, ledger: Ledger) -> Iterator[str]:
    """Warnings for `status` on too small [melts] limits, mixed-up pieces and unmade coupons."""
    if not spec.melts:
        return
    if (most := spec.melts.per_batch * spec.melts.coupons) < spec.batch_size:
        yield (
            f"[melts] allows {counted(most, 'coupon')} from a batch's new melts, so batches may "
            f"be smaller than batch_size = {spec.batch_size}."
        )
    analyses = (
        m for cut in ledger.melts.values() for r in cut for m in r.statements("composition")
    )
    yield from _mixed_up(spec, ledger, analyses)
    castings = {record.melt: record.casting for record in ledger.pending(spec) if record.casting}
    coupons = (record for casting in castings.values() for record in casting.coupons)
    yield from _treated_otherwise(spec, ledger, (m for r in coupons for m in _given_values(r)))


def melt_remarks(spec: Spec, ledger: Ledger, facts: Iterable[Fact], folder: str) -> list[str]:
    """Warnings about melts that these new results cause, such as a failed casting or a mix-up.

    `folder` names the campaign in the commands that they suggest.
    """
    if not spec.melts:
        return []
    values = [fact for fact in facts if isinstance(fact, Measurement)]
    remarks = [*_failed_castings(ledger, values, folder), *_treated_otherwise(spec, ledger, values)]
    analyses = (value for value in values if value.property == "composition")
    return [*remarks, *_mixed_up(spec, ledger, analyses), *_imported_melts(ledger, values, folder)]


def _mixed_up(spec: Spec, ledger: Ledger, analyses: Iterable[Measurement]) -> Iterator[str]:
    """A warning for each analysis that fits another melt of its batch much better than its own."""
    elements = spec.space.elements
    aims: dict[int, dict[str, Composition]] = defaultdict(dict)
    for record in (r for r in ledger.asked if r.casting and not r.was_never_made):
        aims[record.sample.batch][record.melt] = record.sample.composition
    reported = set()
    for analysis in analyses:
        record = ledger.records[analysis.sample]
        if record.melt not in (near := aims[record.sample.batch]):
            continue
        composition = analysed(analysis.text, analysis.unit)
        made, *targets = 100 * as_fractions([composition, *near.values()], elements)
        scatters = (np.abs(np.array(targets) - made) / usual_scatter(made, elements)).max(axis=1)
        gaps = dict(zip(near, scatters, strict=True))
        other = min(gaps, key=gaps.__getitem__)
        name = record.melt if analysis.specimen == record.melt else record.id
        if gaps[record.melt] > max(1, _CLEARLY_NEARER * gaps[other]) and name not in reported:
            reported.add(name)
            yield (
                f"The analysis of {name} fits {other}, and not {record.melt}, for which it counts. "
                "Check the marks, and `correct` the values if pieces were mixed up."
            )


def _imported_melts(ledger: Ledger, values: list[Measurement], folder: str) -> Iterator[str]:
    """Yields a hint on how to mark melts as in stock, if `values` import any new melts."""
    fresh = {value.id for value in values}
    new = [
        melt
        for melt in dict.fromkeys(ledger.records[value.sample].melt for value in values)
        if (coupons := ledger.coupons_of(melt))
        and not any(r.sample.batch or r.points or r.has_failed for r in coupons)
        and all(value.id in fresh for r in coupons for value in _given_values(r))
    ]
    if new:
        yield Remedy(
            f"No coupons are planned from {listed(new)} unless you say that the lab has some left",
            Command("melts", folder, in_stock=new[0]),
        ).on_one_line


def _given_values(record: Record) -> Iterator[Measurement]:
    """All the values of a sample that have not been retracted."""
    return (value for same in record.values.values() for value in same)


def _failed_castings(ledger: Ledger, values: list[Measurement], folder: str) -> Iterator[str]:
    """Yields a warning for each melt marked failed in `values`, if other coupons fail with it."""
    failed = (ledger.records[value.sample] for value in values if value.property == "status")
    for record in {record.melt: record for record in failed}.values():
        if not (record.casting and (failure := record.casting.failure)):
            continue
        others = [r for r in record.casting.coupons if r.has_failed and r.sample.batch]
        if not any(LabStatus.FAILED not in r.texts("status") for r in others):
            continue
        words = (
            f"The casting of {record.melt} counts as failed, with {counted(len(others), 'coupon')}"
        )
        if failure.specimen != record.melt:
            words += (
                f". If only {failure.sample} was spoilt, `correct` it to status=cancelled, and the "
                "others are awaited again"
            )
        yield f"{words}. {recasting(record.melt).for_folder(folder).on_one_line}"


def _treated_otherwise(spec: Spec, ledger: Ledger, values: Iterable[Measurement]) -> Iterator[str]:
    """Yields a warning for each awaited coupon whose results state another treatment than ordered.

    Such results count for another coupon of the melt.
    """
    given = {(value.specimen.partition(" ")[0], value.sample): None for value in values}
    for name, sample in given:
        ordered, actual = ledger.records.get(name), ledger.records[sample]
        if not ordered or ordered is actual or any(map(ordered.values.get, spec.results)):
            continue
        if ordered.status(spec) == SampleStatus.PENDING:
            changed = (
                pair for pair in actual.treatment.items() if pair not in ordered.treatment.items()
            )
            treatment = ", ".join(f"{variable} = {setting(value)}" for variable, value in changed)
            yield (
                f"{name} is still awaited. Results under its id had {treatment}, which is not what "
                f"was ordered, so they count for {sample}, another coupon of {actual.melt}. If "
                f"{name} will not be made as ordered, `cancel` it."
            )
