"""Withdrawing samples and tests that have not gone out, once an edit of the spec forbids them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import IMPORTED, Move, OrderMove, SpecVersion
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import melt_of
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.states import UNSENT, EventKind, SampleStatus, Stage
from alloyloop.domain.record.stock_use import stock_faults
from alloyloop.domain.space.allowance import ROUNDING, breaches
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import inapplicable
from alloyloop.domain.text import listed
from alloyloop.domain.views.message import Message
from alloyloop.flows.workspace import Workspace, spec_of

Withdrawals = dict[str, Move | OrderMove]
"""By the name of a sample or a test, the move that stops it. Its detail is the rule."""


def withdraw_forbidden(workspace: Workspace) -> Message | None:
    """Withdraws the unsent samples and tests that the spec now forbids, and returns a message.

    It returns None if there are none. The caller holds the campaign's lock.
    """
    if not (due := due_withdrawals(workspace, workspace.ledger())):
        return None
    kind, summary = EventKind.SAMPLES_WITHDRAWN, f"withdrawn: {in_words(due)}"
    with workspace.journal(write=True) as journal:
        journal.append(kind, summary, list(due.values()))
        number = journal.head()[0]
    samples = dict.fromkeys(move.sample for move in due.values())
    return Message(summary, kind=kind, event=number, sample_ids=samples, warnings=[summary])


def in_words(due: Withdrawals) -> str:
    """A phrase that lists up to three withdrawals, and the rule that the first of them breaks."""
    first = min(due)
    return f"{listed(due)}, which campaign.toml now forbids ({first}: {due[first].detail})"


def due_withdrawals(workspace: Workspace, ledger: Ledger) -> Withdrawals:
    """The moves that stop each unsent sample and test that the ledger's last spec forbids."""
    spec, due = spec_of(ledger), Withdrawals()
    samples = [(r, r.sample.event) for r in ledger.pending(spec) if r.stage in UNSENT]
    for (record, _), rule in zip(samples, _new_faults(workspace, ledger, samples), strict=True):
        if rule:
            # After a crash, a prepared sample may be at the lab, so its result must still count.
            stage = Stage.CANCELLED if record.stage == Stage.PREPARED else Stage.WITHDRAWN
            due[record.id] = Move(record.id, stage, detail=rule)
    orders = [order for order in open_orders(spec, ledger) if order.stage in UNSENT]
    tested = [(order.record, order.fact.event) for order in orders]
    for order, rule in zip(orders, _new_faults(workspace, ledger, tested, False), strict=True):
        if rule:
            due[order.label] = order.move(Stage.REJECTED, detail=rule)
    return due


def _new_faults(
    workspace: Workspace,
    ledger: Ledger,
    ordered: Sequence[tuple[Record, int]],
    to_make: bool = True,
) -> list[str]:
    """For each sample, a rule that it breaks now but did not when it was ordered, or else "".

    `ordered` has each sample with the number of the event that ordered it or its test.

    A person may order an alloy against the rules with `add`, but only against those of that day.
    """
    causes, rows_by_version = [""] * len(ordered), defaultdict(list)
    for row, (_, event) in enumerate(ordered):
        if event < ledger.specs[-1].event:
            rows_by_version[sum(version.event < event for version in ledger.specs) - 1].append(row)
    for position, rows in rows_by_version.items():
        records = [ordered[row][0] for row in rows]
        try:
            before = _faults(workspace, ledger, ledger.specs[position], records, to_make)
        except (Refusal, KeyError, ValueError):  # That spec cannot describe these samples.
            before = [[] for _ in rows]
        now = _faults(workspace, ledger, ledger.specs[-1], records, to_make)
        for row, old, new in zip(rows, before, now, strict=True):
            # The words of a bound end in its numbers, and it is one rule whatever they are.
            known = {rule.partition(" = [")[0] for rule in old}
            causes[row] = next((rule for rule in new if rule.partition(" = [")[0] not in known), "")
    return causes


def _faults(
    workspace: Workspace, ledger: Ledger, version: SpecVersion, records: list[Record], to_make: bool
) -> list[list[str]]:
    """For each sample, the rules of this version of the spec that it breaks.

    With `to_make`, they are the rules for making it, and otherwise those for testing it.
    """
    spec = parse_spec(version.text)
    alloys = [Candidate(record.sample.composition, record.treatment) for record in records]
    faults = breaches(spec, alloys)
    if spec.space.pool:
        recorded = version.event <= workspace.ledger().head
        space = (workspace.problem(version) if recorded else workspace.current_problem()[0]).space
        offered = space.candidates(np.random.default_rng(0))
        rows_in_pool = space.find(Candidates.of(spec, alloys), offered)
        for row in np.flatnonzero(rows_in_pool < 0).tolist():
            if not records[row].unstated(spec):
                faults[row].append("the pool does not offer it")
    over_budget = _over_budget(spec, ledger) if to_make else set()
    for rules, record in zip(faults, records, strict=True):
        if to_make:
            rules += [*_recipe_faults(spec, ledger, record), *_melt_faults(spec, ledger, record)]
            rules += _furnace_faults(spec, record, records)
            rules += stock_faults(spec, ledger, record.sample.batch)
        elif record.breaks_a_limit(spec):
            rules.append("it is outside one of the [[limits]]")
        if record.id in over_budget:
            rules.append("it is beyond max_batches or max_samples")
    return faults


def _over_budget(spec: Spec, ledger: Ledger) -> set[str]:
    """The ids of the ordered samples that lie beyond `max_batches` or `max_samples`."""
    ordered = [r for r in ledger.asked if r.status(spec) != SampleStatus.CANCELLED]
    late = {r.id for r in ordered if spec.max_batches and r.sample.batch > spec.max_batches}
    return late | {record.id for record in ordered[spec.stopping.max_samples or len(ordered) :]}


def _recipe_faults(spec: Spec, ledger: Ledger, record: Record) -> Iterator[str]:
    """A clause for each way in which a sample is off the grid, or does not fit [[process]]."""
    amounts = spec.space.amounts(record.sample.composition)
    steps = ((amounts.get(name, 0), step) for name, step in spec.space.stated_steps.items())
    is_off = any(abs(amount - step * round(amount / step)) > ROUNDING for amount, step in steps)
    if is_off and _is_to_be_cast(spec, ledger, record.melt):
        yield "it is off the grid of space.step"
    for name in record.unstated(spec):
        yield f"it has no {name}, which [[process]] asks for"
    for name in sorted(inapplicable(spec.process, record.treatment) & record.treatment.keys()):
        yield f"it has a {name}, which only_if rules out"


def _melt_faults(spec: Spec, ledger: Ledger, record: Record) -> Iterator[str]:
    """A clause for each way in which a coupon does not fit [melts], or its melt's settings."""
    if not spec.melts:
        return
    melt, batch = melt_of(spec, ledger, record.melt), record.sample.batch
    if any(other is record for other in melt.cut[spec.melts.coupons :]):
        yield "its melt has more coupons than melts.coupons"
    for name, shared in melt.settings.items():
        if record.treatment.get(name, shared) != shared:
            yield f"its melt has another {name}, which of_melt rules out"
    standing = (r for r in ledger.batch(batch) if r.status(spec) != SampleStatus.CANCELLED)
    names = dict.fromkeys(other.melt for other in standing)
    cast = [name for name in names if melt_of(spec, ledger, name).batch == batch]
    # The melts that have gone out keep their places.
    cast.sort(key=lambda name: _is_to_be_cast(spec, ledger, name))
    if melt.id in cast[spec.melts.per_batch :] and _is_to_be_cast(spec, ledger, melt.id):
        yield "its batch has more new melts than melts.per_batch"


def _is_to_be_cast(spec: Spec, ledger: Ledger, melt: str) -> bool:
    """Whether no coupon of this melt has gone out or been imported."""
    cut = melt_of(spec, ledger, melt).cut
    return all(record.stage in UNSENT and record.sample.batch != IMPORTED for record in cut)


def _furnace_faults(spec: Spec, record: Record, others: list[Record]) -> list[str]:
    """A clause for each variable of which the sample's batch has more levels than `per_batch`."""
    batch = [other.treatment for other in others if other.sample.batch == record.sample.batch]
    return [
        f"its batch has more levels of {variable.name} than per_batch = {variable.per_batch}"
        for variable in spec.process
        if variable.per_batch
        and variable.name in record.treatment
        and len({treatment[variable.name] for treatment in batch if variable.name in treatment})
        > variable.per_batch
    ]
