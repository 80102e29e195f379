"""Which of a space's alloys a CALPHAD run takes."""

from collections.abc import Callable

import numpy as np

from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.space.grid import MAX_LISTED, GridSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Goal, Objective

MAX_UNASKED = 10_000
"""The most alloys that are calculated if no `size` is given."""
MAX_ALLOYS = 99_000
"""The most alloys in a run, so that the pool stays within the rows that a table may have."""
_USUAL_SIZE = 2000


@reproducibly()
def pool_rows(problem: Problem, size: int | None, duration: Callable[[int], str]) -> Candidates:
    """The candidates to calculate: the whole space, or `size` alloys chosen by k-medoids.

    From a grid they have no treatment, so that a campaign combines the new pool with every
    treatment. From a pool they keep theirs. `duration` says how long a number of alloys would take.
    """
    if size is not None and not 1 <= size <= MAX_ALLOYS:
        raise Refusal(f"--size takes 1 to {MAX_ALLOYS:,} alloys.")
    space = problem.space if problem.spec.space.pool else _compositions(problem)
    rng = np.random.default_rng(problem.spec.seed)
    rows = space.candidates(rng)
    alloys = rows.untreated().distinct()
    if size is None and (len(alloys) > MAX_UNASKED or not space.listable):
        raise _too_large(len(alloys) if space.listable else None, duration)
    if size is None or (size >= len(alloys) and space.listable):
        return rows
    if size > len(alloys):
        raise Refusal(
            f"The space is too large to list, and --size can take at most the {len(alloys):,} "
            "alloys that are sampled from it. Coarser steps or narrower bounds would list it."
        )
    kept = alloys.take(kmedoids(space.paper_coordinates(alloys), size, rng))
    return rows.take(np.isin(rows.untreated().keys, kept.keys))


def _compositions(problem: Problem) -> DesignSpace:
    """The campaign's grid without its treatments, since an equilibrium does not depend on them."""
    spec, rules = problem.space.searched, problem.space.rules
    if not spec.process:
        return problem.space
    treated = {rule.text for rule in (*rules.on_settings, *rules.on_both)}
    kept = tuple(dict.fromkeys(rule.text for rule in rules.on_amounts if rule.text not in treated))
    space = spec.space.model_copy(update={"constraints": kept})
    objective = Objective(name="any", goal=Goal.MAXIMIZE)
    return GridSpace(Spec(name=spec.name, space=space, objectives=(objective,)))


def _too_large(count: int | None, duration: Callable[[int], str]) -> Refusal:
    """The refusal of a space that needs `--size`. `count` is None if the space cannot be listed."""
    take_all = f", or all with --size {count}" if count and count <= MAX_ALLOYS else ""
    extent = (
        f"{count:,} alloys, which would take {duration(count)}"
        if count
        else f"too many alloys to list; {MAX_LISTED:,} would take {duration(MAX_LISTED)}"
    )
    return Refusal(
        f"The space has {extent}. Take {_USUAL_SIZE:,} that represent it with --size {_USUAL_SIZE} "
        f"({duration(_USUAL_SIZE)}){take_all}."
    )
