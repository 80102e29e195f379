"""Orders of several samples at once: repeats of one, and the heats that confirm a window."""

from collections.abc import Sequence
from dataclasses import replace

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.decisions import own_sample, remade, sample_remade
from alloyloop.domain.record.facts import CONFIRMATION, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.pending_events import HeatsOrdered, SamplesOrdered
from alloyloop.domain.record.stock_use import stock_faults
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import listed

MAX_REPEATS = 50


def repeated(
    spec: Spec, ledger: Ledger, name: str, new_melt: bool | None, count: int
) -> SamplesOrdered:
    """The event that orders `count` remakes of the sample `name`, or one recast of that melt."""
    if not 1 <= count <= MAX_REPEATS:
        raise Refusal(f"The count must be from 1 to {MAX_REPEATS}.")
    orders = [remade(spec, ledger, name, new_melt)]
    if count == 1:
        return orders[0]
    if not ledger.named(name):
        raise Refusal(f"{name} is a melt. With --count, name one of its coupons.")
    trial = ledger.copy()
    for _ in range(count - 1):
        trial.add(orders[-1].facts)
        orders.append(sample_remade(spec, trial, trial.require(name), new_melt, beside_others=True))
    facts = [fact for order in orders for fact in order.facts]
    return replace(orders[0], facts=facts, samples=[order.first.id for order in orders])


def awaited_confirmations(spec: Spec, ledger: Ledger) -> list[str]:
    """The ids of the confirmation heats that have no results yet."""
    return [record.id for record in ledger.pending(spec) if record.sample.is_confirmation]


def confirmations_ordered(
    spec: Spec, ledger: Ledger, heats: Sequence[tuple[Candidate, str]]
) -> HeatsOrdered:
    """The event that orders a confirmation heat for each (alloy, purpose in words) in `heats`.

    Under [melts], each is cut from a new melt.
    """
    if awaited := awaited_confirmations(spec, ledger):
        raise Refusal(
            f"The confirmation heats {listed(awaited)} are still awaited. Return their results "
            "first, or `cancel` them."
        )
    trial = ledger.copy()
    ordered: list[tuple[Sample, str]] = []
    for alloy, purpose in heats:
        sample = own_sample(spec, trial, alloy, f"{CONFIRMATION} for {purpose}", may_join=False)
        trial.add([sample])
        ordered.append((sample, purpose))
    samples = [sample for sample, _ in ordered]
    broken = stock_faults(spec, trial, samples[-1].batch)
    return HeatsOrdered(samples, [sample.id for sample in samples], samples[0], broken, ordered)
