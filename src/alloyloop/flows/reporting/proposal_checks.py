"""What can be checked of a recorded proposal without its models.

Its seed, size, ids and counts must follow from the record. Each pick must be on the grid, in the
pool or in [seeding] include, within the bounds and constraints, at offered levels, and new.

The genuine proposals of every release must pass these checks. So alloys are compared exactly, and
nothing depends on how a phase label is read.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from alloyloop.domain.alloys.composition import Candidate, as_fractions, largest_gap
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import IMPORTED, OrderedTest, Proposal, Round, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import still_owed
from alloyloop.domain.record.melts import melts
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import inapplicable
from alloyloop.domain.spec.search import Stopping

INCLUDED = "named in [seeding] include"
"""The recorded method of a pick that the spec asked for by name."""
ROUNDING = 1e-4
"""The largest difference in at% that is put down to rounding. Amounts have six decimals."""


def input_faults(
    spec: Spec, then: Ledger, proposal: Proposal, picks: Sequence[Sample]
) -> Iterator[str]:
    """Yields a phrase for each seed, count, size or id of a proposal that does not fit `then`.

    `then` is the ledger as it was just before the proposal, and `picks` are the proposed samples.
    """
    batch = proposal.batch
    if batch < max(then.last_batch, 1):
        yield f"it follows batch {then.last_batch}"
    seed = [spec.seed, batch, sum(earlier.batch == batch for earlier in then.proposals)]
    if proposal.seed != seed:
        yield f"its seed is {proposal.seed!r}, but its inputs give {seed!r}"
    with_results = sum(
        any(map(r.values.get, (*spec.results, "status"))) for r in then.records.values()
    )
    for name, possible in (("known", [with_results]), ("pending", _pending_counts(spec, then))):
        if (count := proposal.review.get(name)) not in possible:
            yield f"it counts {count!r} {name} samples, but the record had {possible[0]}"
    unlimited = spec.model_copy(update={"stopping": Stopping()})
    due = still_owed(unlimited, then) if batch == then.last_batch else spec.batch_size
    due = proposal.size if proposal.review.get("size_given") else due
    if not (1 if spec.stopping.max_samples else due) <= proposal.size <= due:
        yield f"its size is {proposal.size}, but its inputs give {due}"
    if len(picks) > proposal.size:
        yield f"it has {len(picks)} samples, but its size is {proposal.size}"
    for pick, name in zip(picks, then.new_ids(spec, batch), strict=False):
        if (pick.id, pick.batch) != (name, batch):
            yield f"it has {pick.id} of batch {pick.batch}, but its inputs give {name}"
        if pick.awaited != spec.awaited:
            yield f"{pick.id} awaits {pick.awaited}, but the spec asked for {spec.awaited}"


def repeats(then: Ledger, proposal: Proposal, picks: Sequence[Sample]) -> Iterator[str]:
    """A clause for each pick that had been tried already, or that the batch holds twice."""
    tried = {
        _identity(Candidate(record.sample.composition, record.treatment)): record.id
        for record in then.records.values()
        if not record.is_untried
    }
    # In release 0.1.0, a policy that searched a large space could find an included alloy again.
    searched = proposal.method.startswith("policy")
    chosen: dict[object, str] = {}
    for pick in picks:
        alloy = _identity(pick.candidate)
        twin = chosen.setdefault((alloy, searched and _is_included(pick)), pick.id)
        if alloy in tried:
            yield f"{pick.id} had been tried already, as {tried[alloy]}"
        elif twin != pick.id:
            yield f"{pick.id} is the same as {twin}"


def melt_faults(spec: Spec, then: Ledger, batch: int, picks: Sequence[Sample]) -> Iterator[str]:
    """Yields a phrase for each way in which a proposal's coupons break the rules of [melts].

    These are too many melts or coupons, a coupon of another alloy than its melt, and a wrong
    statement of whether a melt is new. `then` is the ledger just before the proposal.
    """
    if not spec.melts:
        return
    known, counts = melts(spec, then), Counter(pick.melt for pick in picks)
    room = max(spec.melts.per_batch - sum(melt.batch == batch for melt in known.values()), 0)
    if (new := len(counts.keys() - known.keys())) > room:
        yield f"it has {new} new melts, but [melts] left room for {room}"
    for name, count in counts.items():
        if count > (left := known[name].left if name in known else spec.melts.coupons):
            yield f"it has {count} coupons of {name}, which had {left} left"
    recipes = {name: melt.coupon({}) for name, melt in known.items()}
    for pick in picks:
        shared = {k: v for k, v in pick.treatment.items() if k in spec.melt_variables}
        recipe = Candidate(pick.composition, shared)
        if _identity(recipe) != _identity(recipes.setdefault(pick.melt, recipe)):
            yield f"{pick.id} is not the alloy of its melt {pick.melt}"
        if pick.reasons.get("melt", {}).get("new") != (pick.melt not in known):
            yield f"{pick.id} does not say rightly whether its melt is new"


def round_faults(then: Ledger, chosen: Round, picks: Sequence[OrderedTest]) -> Iterator[str]:
    """Yields a phrase for each fault in a recorded round of expensive tests.

    The faults are more orders than were due, a test ordered twice, and a sample without any result.
    `then` is the ledger just before the round.
    """
    for name, count in Counter(pick.test for pick in picks).items():
        if count > chosen.sizes.get(name, 0):
            yield f"it has {count} orders of {name}, but {chosen.sizes.get(name, 0)} were due"
    asked = Counter((order.sample, order.test) for order in (*then.orders, *picks))
    for pick in picks:
        if asked[pick.sample, pick.test] > 1:
            yield f"{pick.test} of {pick.sample} is ordered twice"
        if not ((record := then.records.get(pick.sample)) and any(record.values.values())):
            yield f"{pick.sample} had not been screened"


def space_faults(spec: Spec, picks: Sequence[Sample], pool: Candidates | None) -> Iterator[str]:
    """A clause for each pick that was outside the design space.

    Without `pool`, the picks from a pool are checked against the rules alone.
    """
    included = [pick for pick in picks if _is_included(pick)]
    named = [*included, *(pick for pick in picks if _is_incumbent(spec, pick))]
    named_melts = {pick.melt for pick in named if pick.melt}
    if len(included) > len(spec.seeding.include):
        yield f"{included[-1].id} is not named in [seeding] include"
    for pick in (pick for pick in picks if not _is_incumbent(spec, pick)):
        if cause := _outside(spec, pick, pool, pick.melt in named_melts):
            yield f"{pick.id} ({spec.space.label(pick.candidate)}) was not in the space: {cause}"


def is_listed(pick: Sample, pool: Candidates) -> bool:
    """Whether the pool has this pick's composition and treatment."""
    amounts = as_fractions([pick.composition], pool.elements)
    rows = np.flatnonzero(100 * np.abs(pool.fractions - amounts).max(axis=1) < ROUNDING)
    return any(pool.candidate(row).treatment == pick.treatment for row in rows.tolist())


def _outside(
    spec: Spec, pick: Sample, pool: Candidates | None, is_of_a_named_melt: bool
) -> str | None:
    """A clause on why a pick was outside the design space, or None if it was inside."""
    space, amounts = spec.space, pick.composition
    if foreign := amounts.keys() - {*space.elements}:
        return f"{min(foreign)} was not among its elements"
    if abs(sum(amounts.values()) - 100) > 10 * ROUNDING or min(amounts.values()) < 0:
        return "its amounts are not shares of 100 at%"
    offered = {variable.name: variable for variable in spec.process}
    due = offered.keys() - inapplicable(spec.process, pick.treatment)
    for name in sorted(due | pick.treatment.keys()):
        if not (name in due & pick.treatment.keys() and offered[name].admits(pick.treatment[name])):
            return f"[[process]] did not offer this {name}"
    rules, alloy = Rules(spec), Candidates.of(spec, [pick.candidate])
    shown = rules.amounts(alloy)
    if _is_included(pick) and _may_be_named(spec, pick):
        excesses = rules.of_amounts(shown)
    elif not _is_included(pick) and (is_of_a_named_melt or _is_of_an_earlier_melt(pick)):
        # Such a melt need not be on the grid.
        excesses = rules.of_settings(alloy.settings)
    elif space.pool:
        if pool is not None and not is_listed(pick, pool):
            return "the pool does not list it"
        excesses = rules.of(alloy)
    elif _is_included(pick):
        return "[seeding] include does not name it"
    else:
        for name, step in space.stated_steps.items():
            amount = shown[0, rules.elements.index(name)]
            if abs(amount - step * round(amount / step)) > ROUNDING:
                return f"it is off the grid of {step:g} {space.shown_unit}"
        excesses = rules.of(alloy)
    # The rules were applied to the grid's own amounts, which the record has rounded.
    broken = (rule for rule, excess in excesses if excess[0] > ROUNDING)
    return next((f"it breaks {rule}" for rule in broken), None)


def _is_of_an_earlier_melt(pick: Sample) -> bool:
    return bool(pick.melt) and not pick.reasons.get("melt", {}).get("new", True)


def _is_incumbent(spec: Spec, pick: Sample) -> bool:
    alloy = spec.incumbent_alloy
    if not alloy or pick.treatment != alloy.treatment:
        return False
    return largest_gap(alloy.composition, pick.composition) < ROUNDING


def _is_included(pick: Sample) -> bool:
    return pick.reasons.get("method") == INCLUDED


def _may_be_named(spec: Spec, pick: Sample) -> bool:
    """Whether the pick's composition is in [seeding] include. True if that list is unreadable."""
    try:
        named = [spec.space.composition_of(formula) for formula in spec.seeding.include]
    except Refusal:
        return True  # An earlier release read a formula that is refused today.
    return any(largest_gap(alloy, pick.composition) < ROUNDING for alloy in named)


def _pending_counts(spec: Spec, then: Ledger) -> range:
    """The range of counts of pending samples that is consistent with the ledger `then`.

    Whether an unfinished sample is pending depends on how its phase label is read, and that may
    have changed between releases.
    """
    counts = Counter(
        "either" if record.values.get("phase") else record.status(spec)
        for record in then.records.values()
        if record.sample.batch != IMPORTED and record.missing(spec)
    )
    return range(counts["pending"], counts["pending"] + counts["either"] + 1)


def _identity(alloy: Candidate) -> object:
    """A hashable key that is equal only for exactly the same composition and treatment."""
    return frozenset(alloy.composition.items()), frozenset(alloy.treatment.items())
