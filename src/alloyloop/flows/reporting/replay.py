"""Computing a recorded proposal again, or checking what can be checked where that fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

from alloyloop.adapters.tables.campaign_tables import read_pool
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.phase.prior import PhasePrior
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer import proposal as proposing
from alloyloop.domain.optimizer.selection import select
from alloyloop.domain.record.facts import OrderedTest, Proposal, Round, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose, tests_due
from alloyloop.domain.space.candidates import Candidates
from alloyloop.flows.reporting.proposal_checks import (
    input_faults,
    melt_faults,
    repeats,
    round_faults,
    space_faults,
)
from alloyloop.flows.workspace import Workspace, spec_of

_RELATIVE_TOLERANCE = 1e-4
"""The relative difference within which two recorded numbers count as the same."""


@dataclass(frozen=True)
class RecordedBatch:
    """A recorded proposal of a batch, with its samples."""

    proposal: Proposal
    picks: list[Sample]
    same_build: bool
    """Whether it was made by the same code, libraries and processor that run now."""


@dataclass(frozen=True)
class RecordedRound:
    """A recorded round of expensive tests, with its orders."""

    proposal: Round
    picks: list[OrderedTest]
    same_build: bool


@dataclass(frozen=True)
class ReplayVerdict:
    """The outcome of replaying one proposal."""

    replayed: bool = False
    """Whether it was computed again, with the same picks and reasons."""
    fault: str = ""
    """What is wrong with it. It is empty if nothing is."""
    unchecked: str = ""
    """What could not be checked of a proposal that was not replayed, and why."""


class Replayer:
    """Replays the proposals of one campaign, and caches what they share.

    A copy that is sent to another process starts with an empty cache.
    """

    def __init__(self, folder: Path, strict: bool) -> None:
        self._workspace, self._strict = Workspace(folder), strict
        self._cached: tuple[Problem, Problem] | None = None

    def __reduce__(self) -> tuple[type, tuple[Path, bool]]:
        return Replayer, (self._workspace.folder, self._strict)

    def __call__(self, recorded: RecordedBatch | RecordedRound) -> ReplayVerdict:
        """Computes a recorded proposal again, and returns whether it is reproduced or faulty.

        If it differs and was made with other software versions, it only gets the checks that need
        no models.
        """
        with self._workspace.journal() as journal:
            then = journal.ledger(until=recorded.proposal.event - 1)
        if not then.specs:
            return ReplayVerdict(fault="no spec was recorded before it")
        if not (difference := self._replay(then, recorded)):
            return ReplayVerdict(replayed=True)
        if recorded.same_build:
            return ReplayVerdict(fault=difference)
        if isinstance(recorded, RecordedRound):
            return ReplayVerdict(
                fault=next(round_faults(then, recorded.proposal, recorded.picks), "")
            )
        return self._check(then, recorded)

    def _replay(self, then: Ledger, recorded: RecordedBatch | RecordedRound) -> str | None:
        """The first difference between a proposal and its replay, or None if they agree."""
        try:
            problem = self._workspace.problem(then.specs[-1])
            if isinstance(recorded, RecordedRound):
                return _round_difference(problem, then, recorded)
            if not self._cached or self._cached[0] is not problem:
                cached_prior = (
                    problem.prior and problem.space.listable and _CachedPrior(**vars(problem.prior))
                )
                self._cached = (
                    problem,
                    replace(problem, prior=cached_prior) if cached_prior else problem,
                )
            difference = _difference(self._cached[1], then, recorded)
            # A cached value can differ in its last digit, so it never fails a proposal.
            if (
                difference
                and self._cached[1] is not problem
                and (recorded.same_build or self._strict)
            ):
                return _difference(problem, then, recorded)
        except (Refusal, ValueError, ArithmeticError) as error:
            return f"its inputs give no proposal ({error})"
        return difference

    def _check(self, then: Ledger, recorded: RecordedBatch) -> ReplayVerdict:
        """The verdict on a batch from another build, by the checks that need no models."""
        proposal, picks = recorded.proposal, recorded.picks
        if fault := next(repeats(then, proposal, picks), ""):
            return ReplayVerdict(fault=fault)
        try:
            spec = spec_of(then)
        except Refusal:
            return ReplayVerdict(
                unchecked="its inputs and its space, as today's rules refuse its spec"
            )
        pool, unchecked = self._pool(then, picks) if spec.space.pool else (None, "")
        faults = chain(
            input_faults(spec, then, proposal, picks),
            melt_faults(spec, then, proposal.batch, picks),
            space_faults(spec, picks, pool),
        )
        return ReplayVerdict(fault=next(faults, ""), unchecked=unchecked)

    def _pool(self, then: Ledger, picks: Sequence[Sample]) -> tuple[Candidates | None, str]:
        """(the pool's candidates, ""), or (None, why the picks cannot be checked against it)."""
        spec, unknown = spec_of(then), "whether the pool lists its picks, as today's reader"
        with self._workspace.journal() as journal:
            content = journal.file(then.specs[-1].files.get("pool", ""))
        try:
            pool = read_pool(content, str(spec.space.pool), spec, Schemas(then.specs[-1].schemas))
        except Refusal:
            return None, f"{unknown} refuses {spec.space.pool}"
        listed = pool.candidates(np.random.default_rng(0))
        # Without a stored schema, the pool was read by an earlier release, in its own way.
        if not then.specs[-1].schemas and any(space_faults(spec, picks, listed)):
            return None, f"{unknown} reads {spec.space.pool} in another way"
        return listed, ""


@dataclass(frozen=True)
class _CachedPrior(PhasePrior):
    """A phase prior that keeps its probability for each alloy.

    Every proposal asks the prior about the whole space, which is much of a replay's work.
    """

    _known: dict[int, float] = field(default_factory=dict)

    def __call__(self, alloys: Candidates) -> Floats:
        keys = alloys.keys
        probabilities = np.array([self._known.get(key, np.nan) for key in keys.tolist()])
        if (new := np.isnan(probabilities)).any():
            probabilities[new] = super().__call__(alloys.take(new))
            self._known.update(zip(keys[new].tolist(), probabilities[new].tolist(), strict=True))
        return probabilities


def _difference(problem: Problem, then: Ledger, recorded: RecordedBatch) -> str | None:
    """Proposes a batch again, and describes its first difference from `recorded`. None if equal.

    `then` is the ledger as it was just before the proposal.
    """
    proposal, picks = recorded.proposal, recorded.picks
    models = FittedModels(problem, TrainingData.of(problem.spec, then))
    batch = proposing.propose(models, then, Propose(proposal.batch, proposal.size))
    for name in ("seed", "method"):
        if (old := getattr(proposal, name)) != (new := getattr(batch, name)):
            return f"its {name} is {old!r}, but its inputs give {new!r}"
    for name in ("known", "pending"):
        if (old := proposal.review.get(name)) != (new := batch.review.get(name)):
            return f"it counts {old!r} {name} samples, but the record had {new}"
    for old, new in zip(picks, batch.samples, strict=False):
        if old.id != new.id:
            return f"it has {old.id}, but its inputs give {new.id}"
        if old.candidate != new.candidate:
            return (
                f"{old.id} is {problem.spec.space.label(old.candidate)}, but its inputs give "
                f"{problem.spec.space.label(new.candidate)}"
            )
        if old.melt != new.melt:
            return f"{old.id} is cut from {old.melt!r}, but its inputs give {new.melt!r}"
    if len(picks) != len(batch.samples):
        return f"it has {len(picks)} samples, but its inputs give {len(batch.samples)}"
    pairs = zip(picks, batch.samples, strict=True)
    return next(
        (line for old, new in pairs for line in _differences(old.id, old.reasons, new.reasons)),
        None,
    )


def _round_difference(problem: Problem, then: Ledger, recorded: RecordedRound) -> str | None:
    """Selects a round's tests again, and describes the first difference from `recorded`.

    The result is None if there is no difference.
    """
    old, due = recorded.proposal, tests_due(problem.spec, then)
    if not due or (due.round, due.sizes) != (old.number, old.sizes):
        return "its tests were not the ones that were due"
    new = select(FittedModels(problem, TrainingData.of(problem.spec, then)), then, due)
    sides = [
        {f"{order.test} #{order.number}": {order.sample: order.reasons} for order in orders}
        | review
        for orders, review in ((recorded.picks, old.review), (new.orders, new.review))
    ]
    return next(_differences("order", *sides), None)


def _differences(place: str, old: Any, new: Any) -> Iterator[str]:
    """Yields a phrase for each value that differs between the nested dictionaries `old` and `new`.

    Each phrase starts with `place` and the value's keys. Floats may differ by
    `_RELATIVE_TOLERANCE`.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{place} {key}", old.get(key), new.get(key))
    elif old != new and not (
        isinstance(old, float)
        and isinstance(new, float)
        and isclose(old, new, rel_tol=_RELATIVE_TOLERANCE)
    ):
        yield f"{place} is recorded as {old!r:.60}, but its inputs give {new!r:.60}"
