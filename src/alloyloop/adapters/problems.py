"""Building the optimisation problem from a spec and the bytes of the files that it names."""

from collections.abc import Mapping

import numpy as np

from alloyloop.adapters.model_file import parse_model
from alloyloop.adapters.spec_file import SPEC_FILE, named_files
from alloyloop.adapters.tables.campaign_tables import read_pool
from alloyloop.adapters.tables.prior_tables import earlier_tables
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.advice import Command, Place
from alloyloop.domain.alloys.composition import Candidate, Composition
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.models.phase.prior import PhasePrior
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.shipped_knowledge import applied_knowledge
from alloyloop.domain.optimizer.proposal import check_methods
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.space.stock import check_stock
from alloyloop.domain.spec.campaign import Spec


def build_problem(
    spec: Spec, files: Mapping[str, bytes], accepted: bool = False, schemas: Schemas | None = None
) -> Problem:
    """The spec with its design space, phase prior, earlier tables and shipped knowledge.

    `files` has the bytes of the named files, by role. A spec that was `accepted` before is not
    refused for its earlier tables or its formulas.
    """
    names = named_files(spec)
    with at(SPEC_FILE):
        check_methods(spec)
        for feature in spec.seeding.features:
            if not spec.space.pool or feature.lower() in QUANTITIES:
                with at("seeding.features"):
                    spec.scope.check_quantity(feature.lower())
        if not spec.space.pool and spec.feasibility and spec.feasibility.estimate:
            raise Refusal("estimate names a column of the pool, and [space] has no pool.")
        space: DesignSpace | None = None if spec.space.pool else GridSpace(spec)
    earlier = earlier_tables(spec, files, accepted, schemas)
    space = space or read_pool(files["pool"], names["pool"], spec, schemas)
    for formula in spec.seeding.include:
        with at(SPEC_FILE), at(f'seeding.include: "{formula}"'):
            _check_included(spec, space, spec.space.composition_of(formula))
    with at(SPEC_FILE):
        if spec.space.stock:
            _check_stock(spec, space)
        literature = applied_knowledge(spec, space)
    problem = Problem(spec, space, _prior(spec, files), earlier, literature)
    if not (accepted or spec.space.pool):
        with at(SPEC_FILE):
            _check_formulas(problem)
    return problem


def _check_formulas(problem: Problem) -> None:
    """Refuses a `computed` or an `estimate` that has no value for any alloy of the grid."""
    spec = problem.spec
    for key, formulas in (("computed", spec.computed), ("estimate", spec.own_estimates)):
        for name, formula in formulas.items():
            if len(values := problem.probed(formula)) and not np.isfinite(values).any():
                raise Refusal(
                    f"{key} has no value for any alloy of the space. Look for a division by zero, "
                    "or a root or logarithm of a negative number.",
                    place=Place(f'"{name}"'),
                )


def _check_stock(spec: Spec, space: DesignSpace) -> None:
    named = [Candidate(spec.space.composition_of(text)) for text in spec.seeding.include]
    check_stock(spec, space.candidates(np.random.default_rng(0)), Candidates.of(spec, named))


def _check_included(spec: Spec, space: DesignSpace, composition: Composition) -> None:
    """Refuses an alloy of [seeding] include that breaks a bound or constraint on amounts.

    It may lie off the grid. With a table lab and a pool, it must be in the pool.
    """
    alloy = Candidates.of(spec, [Candidate(composition)])
    rules = Rules(spec)
    for rule, excess in rules.of_amounts(rules.amounts(alloy)):
        if excess.any():
            raise Refusal(f"it breaks {rule}. `{Command('add')}` can order it all the same.")
    if spec.lab.kind == "table" and spec.space.pool:
        listed = space.candidates(np.random.default_rng(0))
        if space.find(alloy, listed.untreated())[0] < 0:
            raise Refusal("it is not in the pool, so the table lab has no answer for it.")


def _prior(spec: Spec, files: Mapping[str, bytes]) -> PhasePrior | None:
    """The phase prior that the spec names; None if it has none."""
    if not (feasibility := spec.feasibility) or "prior" not in files:
        return None
    model = parse_model(files["prior"], feasibility.prior)
    if model.target:
        raise Refusal(
            f"{feasibility.prior} predicts {model.target}, not phase, so it cannot be a prior."
        )
    return PhasePrior.of(model, feasibility.wanted, sorted(spec.space.elements))
