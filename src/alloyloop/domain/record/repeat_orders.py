"""Orders of several samples at once: repeats of one, and the heats that confirm a window."""

from collections.abc import Sequence

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.decisions import Ruling, own_sample, remade, sample_remade
from alloyloop.domain.record.facts import CONFIRMATION, Fact, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind
from alloyloop.domain.record.stock_use import stock_faults
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed

MAX_REPEATS = 50


def repeated(spec: Spec, ledger: Ledger, name: str, new_melt: bool | None, count: int) -> Ruling:
    """So many remakes of one sample."""
    if not 1 <= count <= MAX_REPEATS:
        raise Refusal(f"The count must be from 1 to {MAX_REPEATS}.")
    kind, summary, first = remade(spec, ledger, name, new_melt)
    if count == 1:
        return kind, summary, first
    if not ledger.named(name):
        raise Refusal(f"{name} is a melt. With --count, name one of its coupons.")
    trial, facts, new = ledger.copy(), [*first], first
    for _ in range(count - 1):
        trial.add(new)
        new = sample_remade(spec, trial, trial.require(name), new_melt, beside_others=True)[2]
        facts += new
    ids = [fact.id for fact in facts if isinstance(fact, Sample)]
    return kind, f"{summary.rstrip('.')}. Likewise: {', '.join(ids[1:])}", facts


def awaited_confirmations(spec: Spec, ledger: Ledger) -> list[str]:
    """The ids of the confirmation heats that have no results yet."""
    return [record.id for record in ledger.pending(spec) if record.sample.is_confirmation]


def confirmations_ordered(
    spec: Spec, ledger: Ledger, heats: Sequence[tuple[Candidate, str]]
) -> Ruling:
    """A sample for each alloy, with its reason. Under [melts], each is cut from a new melt."""
    if awaited := awaited_confirmations(spec, ledger):
        raise Refusal(
            f"The confirmation heats {listed(awaited)} are still awaited. Return their results "
            "first, or `cancel` them."
        )
    trial, lines = ledger.copy(), []
    facts: list[Fact] = []
    for alloy, why in heats:
        sample = own_sample(spec, trial, alloy, f"{CONFIRMATION} for {why}", may_join=False)
        trial.add([sample])
        facts.append(sample)
        lines.append(f"{sample.id} is {spec.space.label(alloy)}, for {why}")
    summary = f"{counted(len(facts), CONFIRMATION)} in batch {sample.batch}: {'; '.join(lines)}"
    if faults := stock_faults(spec, trial, sample.batch):
        summary += f". The order goes out although {' and '.join(faults)}"
    return EventKind.SAMPLE_ADDED, summary, facts
