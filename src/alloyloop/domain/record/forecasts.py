"""Whether the recorded forecasts that a batch would beat the best alloy came true."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.facts import Proposal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import merit


def margin_reached(spec: Spec, ledger: Ledger, proposal: Proposal) -> float | None:
    """By how much a proposal's best sample beat the alloy that it was forecast to beat.

    The margin is in the objective that the forecast was about, and counts only for a sample that is
    no worse in the others. It is 0 if no sample did, and None if there was no forecast or some
    samples still lack results.
    """
    prospect = proposal.review.get("prospect")
    names = [objective.name for objective in spec.objectives]
    if not prospect or prospect["values"].keys() != {*names}:
        return None
    batch = ParetoRanking(
        spec, [r for r in ledger.batch(proposal.batch) if r.sample.event == proposal.event]
    )
    feasible = np.array([record.is_feasible(spec) for record in batch.records], dtype=bool)
    if not batch.records or not np.isfinite(batch.values[feasible]).all():
        return None
    bar = [
        merit(objective, np.array(prospect["values"][objective.name]))
        for objective in spec.objectives
    ]
    # The picks kept the rules of their time, so a later rule does not make the forecast wrong.
    gaps = batch.merits[batch.acceptable] - bar
    return float(gaps[(gaps >= 0).all(axis=1), names.index(prospect["objective"])].max(initial=0))


def settled_forecasts(spec: Spec, ledger: Ledger) -> Floats:
    """Each past proposal's forecast chance of beating the best alloy, and whether it did.

    The shape is (2, forecasts). Row 0 is the chance, and row 1 is 1 if it came true, else 0.
    Proposals that still lack results are left out.
    """
    pairs = [
        (proposal.review["prospect"]["chance"], margin > 0)
        for proposal in ledger.proposals
        if (margin := margin_reached(spec, ledger, proposal)) is not None
    ]
    return np.array(pairs, float).reshape(-1, 2).T
